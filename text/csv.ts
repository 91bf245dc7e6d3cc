export type Cell = string | number | boolean | undefined;

/** A spreadsheet takes a cell that starts so for a formula, also inside quotes and after spaces. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

function cellOf(value: Cell): string {
  if (typeof value !== 'string') return String(value ?? '');
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /^[\w./-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`;
}

/** For people's spreadsheets. A text that would be run as a formula gets an apostrophe before it. */
export const toCsv = (rows: Cell[][]): string => rows.map((row) => `${row.map(cellOf).join(',')}\n`).join('');
