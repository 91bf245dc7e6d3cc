import { counted } from '../schemas/values/counted.ts';

export function sizeOf(bytes: number): string {
  if (bytes > 0 && bytes < 2 ** 17) return `${Math.ceil(bytes / 2 ** 10)} KiB`;
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

function durationOf(seconds: number): string {
  if (seconds < 120) return `${Math.ceil(seconds)} s`;
  return seconds < 7200 ? `${Math.ceil(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export interface Amount {
  objects: number;
  bytes: number;
}

/** An object takes about as long as this many bytes do. */
const OBJECT_BYTES = 100_000;
const effortOf = ({ objects, bytes }: Amount): number => objects * OBJECT_BYTES + bytes;

export function progressLine(bucket: string, done: Amount, total: Amount, seconds: number): string {
  const left = (Math.max(0, effortOf(total) - effortOf(done)) / effortOf(done)) * seconds;
  return [
    `${bucket}: ${done.objects} of ${counted(total.objects, 'object')}`,
    `${sizeOf(done.bytes)} of ${sizeOf(total.bytes)}`,
    `${sizeOf(done.bytes / seconds)}/s`,
    ...(Number.isFinite(left) ? [`${durationOf(left)} left`] : []),
  ].join(', ');
}

/** One line on standard error. A terminal has it rewritten each second, and a log gets it now and then. */
export class Progress {
  readonly done: Amount = { objects: 0, bytes: 0 };
  readonly #startedAt = performance.now();
  readonly #timer: NodeJS.Timeout;

  constructor(bucket: string, total: Amount) {
    const { isTTY, columns } = process.stderr;
    const show = (): void => {
      const line = progressLine(bucket, this.done, total, this.seconds);
      process.stderr.write(isTTY ? `\r\x1b[K${line.slice(0, columns - 1)}` : `${line}\n`);
    };
    this.#timer = setInterval(show, isTTY ? 1000 : 10_000);
  }

  get seconds(): number {
    return (performance.now() - this.#startedAt) / 1000;
  }

  add(objects: number, bytes: number): void {
    this.done.objects += objects;
    this.done.bytes += bytes;
  }

  end(): void {
    clearInterval(this.#timer);
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}
