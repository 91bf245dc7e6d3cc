import type { Run } from '../../offline/apply/apply.ts';
import { summarize, type Result } from '../../offline/results.ts';
import { block } from '../../offline/result-lines.ts';

/** Prints what `apply` does as it goes. An item can be shown again, and then only what is new of it is printed. */
export class Progress {
  readonly #shown = new Map<string, Result>();
  #finished = 0;

  show(result: Result, total: number, showsStore: boolean): void {
    const id = result.id ?? `${result.kind} ${result.store} ${result.name}`;
    const earlier = this.#shown.get(id);
    this.#shown.set(id, result);
    if (!earlier && result.id !== undefined) this.#finished++;
    const changes = result.changes.slice(result.id === undefined ? 0 : earlier?.changes.length);
    const note = result.note?.message === earlier?.note?.message ? undefined : result.note;
    const count = result.id === undefined ? '' : `[${this.#finished}/${total}] `;
    const text = `${count}${block({ ...result, changes, note }, showsStore)}`;
    if (result.error) console.error(text);
    else if (changes.length > 0 || note) console.log(text);
  }

  summaryOf({ results, total }: Run): string {
    const { changed, unchanged, failed, risky } = summarize(results);
    if (changed + failed === 0) return `No changes. Items that already match: ${unchanged}.`;
    const skipped = this.#finished < total ? `, ${total - this.#finished} not tried` : '';
    const risks = risky > 0 ? ` Risky changes: ${risky}.` : '';
    return `Applied: ${changed} changed, ${unchanged} unchanged, ${failed} failed${skipped}.${risks}`;
  }
}
