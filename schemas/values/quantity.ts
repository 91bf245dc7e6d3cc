const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi'];
const DECIMAL = ['k', 'M', 'G', 'T', 'P'];

/** A lone `m` is left out: it is a thousandth to Kubernetes, and a megabyte to mc. */
export const BYTE_QUANTITY = '^([0-9]+(?:\\.[0-9]+)?) ?([KkMmGgTtPp](?:[Ii]?[Bb]|[Ii])|[KkMGgTtPp]|[Bb])?$';

/** Bytes in a size as Kubernetes or mc takes it: `100Gi`, `100GiB` or `10GB`. NaN for anything else. */
export function parseBytes(quantity: string | number): number {
  const [, amount, unit = ''] = new RegExp(BYTE_QUANTITY).exec(String(quantity)) ?? [];
  const [letter = 'B', binary] = unit.toUpperCase();
  return Math.round(Number(amount) * (binary === 'I' ? 1024 : 1000) ** 'BKMGTP'.indexOf(letter));
}

/** The shortest exact quantity. */
export function formatBytes(bytes: number): string {
  const exact = [...BINARY, ...DECIMAL]
    .filter((unit) => bytes % parseBytes(`1${unit}`) === 0)
    .map((unit) => `${bytes / parseBytes(`1${unit}`)}${unit}`);
  return [...exact, String(bytes)].reduce((best, next) => (next.length < best.length ? next : best));
}
