import picocolors from 'picocolors';

const { NO_COLOR, FORCE_COLOR = '0' } = process.env;

// The library's own default also colours whenever CI is set, which spoils piped output.
export const colors = picocolors.createColors(!NO_COLOR && (FORCE_COLOR !== '0' || Boolean(process.stdout.isTTY)));

/** Text from a server or a file, safe on one line of a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu, ' ');
}

/** The same for Markdown, in a table's cell too. */
export const markdownText = (text: string): string => printable(text).replace(/[\\`*_[\]<>&|@#~]/g, '\\$&');

/** Rows as lines, with each column as wide as its longest cell. */
export function aligned(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_cell, column) =>
    rows.reduce((most, cells) => Math.max(most, cells[column]?.length ?? 0), 0),
  );
  const padded = rows.map((cells) => cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)));
  return padded.map((cells) => printable(cells.join('  ').trimEnd()));
}
