import picocolors from 'picocolors';

const { NO_COLOR, FORCE_COLOR = '0' } = process.env;

// The library's own default also colours whenever CI is set, which spoils piped output.
export const colors = picocolors.createColors(!NO_COLOR && (FORCE_COLOR !== '0' || Boolean(process.stdout.isTTY)));

/** Text from a server or a file, safe on one line of a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');
}
