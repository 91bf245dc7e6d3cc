const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi'];
const DECIMAL = ['k', 'M', 'G', 'T', 'P'];

export const BYTE_QUANTITY = '^([0-9]+(?:\\.[0-9]+)?)([KMGTP]i|[kMGTP])?$';

/** Bytes in a Kubernetes quantity such as `100Gi`; NaN for anything else. */
export function parseBytes(quantity: string | number): number {
  const [, amount, unit = ''] = new RegExp(BYTE_QUANTITY).exec(String(quantity)) ?? [];
  const scale = BINARY.includes(unit) ? 1024 ** (BINARY.indexOf(unit) + 1) : 1000 ** (DECIMAL.indexOf(unit) + 1);
  return Math.round(Number(amount) * scale);
}

/** The shortest exact quantity. */
export function formatBytes(bytes: number): string {
  const exact = [...BINARY, ...DECIMAL]
    .filter((unit) => bytes % parseBytes(`1${unit}`) === 0)
    .map((unit) => `${bytes / parseBytes(`1${unit}`)}${unit}`);
  return [...exact, String(bytes)].reduce((best, next) => (next.length < best.length ? next : best));
}
