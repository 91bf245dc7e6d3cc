import { permanent } from '../../failures/failure.ts';

/**
 * MinIO has no escapes. It cuts a line wherever it first finds `<key>=`, inside quotes too, and then takes one pair
 * of double quotes and one of single quotes off each value. So every value is wrapped in both. If a value contains
 * `<key>=`, that key is sent earlier in the line. `shown` has every key of the subsystem, with its present value.
 */
export function configLine(scope: string, values: Record<string, string>, shown: Record<string, string>): string {
  // Every subsystem takes a comment, and shows the key only while it has one.
  const known: Record<string, string> = { comment: '', ...shown };
  const mentions = (key: string): string[] =>
    Object.keys({ ...known, ...values }).filter((other) => other !== key && values[key]?.includes(`${other}=`));
  for (const [key, value] of Object.entries(values)) {
    // When the value is read back, a double quote in it could not be told from MinIO's own quotes.
    if (/["\r\n]/.test(value))
      throw permanent('Unsupported', `MinIO cannot keep a double quote or a line break in ${key}: remove it`);
  }

  const sent = new Set<string>();
  const place = (key: string, within: string[]): void => {
    if (within.includes(key))
      throw permanent(
        'Unsupported',
        `MinIO cannot tell ${within.join(' from ')}, since each holds the other's name and "=": change one`,
      );
    for (const other of mentions(key)) place(other, [...within, key]);
    sent.add(key);
  };
  for (const key of Object.keys(values)) place(key, []);
  return [scope, ...[...sent].map((key) => `${key}="'${values[key] ?? known[key]}'"`)].join(' ');
}
