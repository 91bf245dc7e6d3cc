import type { AccessReport, FindingsReport, NotesAndErrors } from '../../audit/reports.ts';
import { aligned, colors, markdownText, printable } from '../../text/terminal.ts';
import type { StoreFinding } from '../../audit/accepted-findings.ts';

export type Format = 'text' | 'json' | 'markdown';

const spansStores = (rows: { store: string }[]): boolean => new Set(rows.map(({ store }) => store)).size > 1;

function markdownTable([heading = [], ...rows]: string[][]): string[] {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  const table = [line(heading), line(heading.map(() => '---')), ...rows.map((cells) => line(cells.map(markdownText)))];
  return rows.length > 0 ? [table.join('\n')] : [];
}

function markdown(title: string, summary: string, table: string[][], { notes, errors }: NotesAndErrors): string {
  const footnotes = [...errors, ...notes].map((line) => `- ${markdownText(line)}`).join('\n');
  const sections = [`### ${markdownText(title)}`, summary, ...markdownTable(table), ...(footnotes ? [footnotes] : [])];
  return sections.join('\n\n');
}

function totals({ findings, accepted, errors }: FindingsReport): string {
  const none = errors.length > 0 ? 'No findings in what could be read' : 'No findings';
  const found = findings.length === 0 ? none : `Findings: ${findings.length}`;
  const unread = errors.length > 0 ? ` Stores, or parts of one, that could not be read: ${errors.length}.` : '';
  return `${found}${accepted.length > 0 ? `, and ${accepted.length} accepted` : ''}.${unread}`;
}

export function showFindings(report: FindingsReport, format: Format): string {
  if (format === 'json') return JSON.stringify(report, null, 2);
  const { findings, notes } = report;
  const showsStore = spansStores(findings);
  const titleOf = ({ kind, name, store }: StoreFinding): string => `${kind} ${name}${showsStore ? ` on ${store}` : ''}`;
  if (format === 'markdown') {
    const rows = findings.map((finding) => [finding.check, titleOf(finding), finding.message]);
    return markdown('Tenantry audit', totals(report), [['Check', 'What', 'Finding'], ...rows], report);
  }
  const lines = findings.flatMap((finding, index) => [
    ...(finding.check === findings[index - 1]?.check ? [] : [`${index > 0 ? '\n' : ''}${colors.bold(finding.check)}`]),
    printable(`  ${titleOf(finding)}: ${finding.message}`),
  ]);
  return [...lines, ...(lines.length > 0 ? [''] : []), totals(report), ...notes.map(printable)].join('\n');
}

export function showAccess(report: AccessReport, format: Format): string {
  if (format === 'json') return JSON.stringify(report, null, 2);
  const { bucket, access, notes } = report;
  const showsStore = spansStores(access);
  const rows = access.map((row) => [
    `${row.name}${row.label ? ` (${row.label})` : ''}${showsStore ? ` on ${row.store}` : ''}`,
    row.type,
    row.read,
    row.write,
    row.delete,
    [row.via, row.limits && `Partly: ${row.limits}`].filter(Boolean).join('. '),
  ]);
  const heading = ['Name', 'Type', 'Read', 'Write', 'Delete', 'Via'];
  if (format === 'markdown')
    return markdown(`Who can reach ${bucket}`, `Callers: ${access.length}.`, [heading, ...rows], report);
  return [...aligned([heading.map((word) => word.toUpperCase()), ...rows]), ...notes.map(printable)].join('\n');
}
