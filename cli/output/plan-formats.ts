import picocolors from 'picocolors';
import { summarize, type Result } from '../../offline/results.ts';
import { markdownText } from '../../text/terminal.ts';
import { block, linesOf, risksIn } from '../../offline/result-lines.ts';

const isWorthShowing = ({ changes, error, note }: Result): boolean =>
  changes.length > 0 || (error ?? note) !== undefined;
const spansStores = (results: Result[]): boolean => new Set(results.map(({ store }) => store)).size > 1;

function totals(results: Result[]): string {
  const { changed, unchanged, failed, risky } = summarize(results);
  if (changed + failed === 0) return `No changes. Items that already match: ${unchanged}.`;
  return `Plan: ${changed} to change${risky > 0 ? ` (${risky} risky)` : ''}, ${unchanged} unchanged, ${failed} in error.`;
}

const unseenLine = (unseen: string | undefined): string[] => (unseen ? [`Not seen: ${unseen}.`] : []);

function markdown(results: Result[], unseen?: string): string {
  const title = (result: Result): string =>
    markdownText(`${result.kind} ${result.name}${spansStores(results) ? ` on ${result.store}` : ''}`);
  const risks = results.flatMap((result) =>
    risksIn(result.changes).map((risk) => `> - **${title(result)}**: ${markdownText(risk)}`),
  );
  const sections = results.filter(isWorthShowing).map((result) => {
    // No line starts with a backtick, so no value can close the fence.
    const lines = linesOf(result, picocolors.createColors(false)).map((line) => line.replace(/^~/, '!'));
    return [`#### ${title(result)}`, '', '```diff', ...lines, '```'].join('\n');
  });
  return [
    `### Tenantry`,
    totals(results),
    ...(risks.length > 0 ? [['> [!WARNING]', ...risks].join('\n')] : []),
    ...sections,
    ...unseenLine(unseen),
  ].join('\n\n');
}

function text(results: Result[], unseen?: string): string {
  const blocks = results.filter(isWorthShowing).map((result) => block(result, spansStores(results)));
  return [...blocks, [totals(results), ...unseenLine(unseen)].join('\n')].join('\n\n');
}

function json(results: Result[], unseen?: string): string {
  const items = results.filter(isWorthShowing).map(({ id: _id, ...shown }) => shown);
  return JSON.stringify({ summary: summarize(results), items, unseen }, null, 2);
}

export const PLAN_FORMATS = { text, json, markdown };
