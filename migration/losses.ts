import { printable } from '../text/terminal.ts';

/** What `--accept-loss` can name. */
export const LOSSES = {
  versions: 'old versions and delete markers, and versioning itself',
  locks: 'retention and legal holds',
  tags: 'tags',
  encryption: 'encryption at rest',
  policies: 'rights that have no equal at the destination',
  keys: 'keys that are not carried over as they are',
  tiering: 'tiers and transitions: tiered objects arrive as plain ones',
  settings: 'other settings',
  buckets: 'buckets that cannot be addressed, with all their objects',
  names: 'objects whose names the destination refuses or would not list',
  unlisted: 'objects that the source counts and does not list, as MinIO does with a/b beside an object a',
  uncounted: 'any object a/b that MinIO hides beside an object a, where its count cannot rule that out',
  metadata: 'headers, metadata, stored checksums and version ids that the copies lack',
  conflicts: "the source's changes to what has changed at the destination too",
  deletions: 'objects that were deleted at the source after they were copied, and stay at the destination',
};
export type Loss = keyof typeof LOSSES;

/** To accept the objects that are known to be hidden is to accept those that may be. */
export const isAccepted = (loss: Loss, accepted: Loss[]): boolean =>
  accepted.includes(loss) || (loss === 'uncounted' && accepted.includes('unlisted'));

const MOST_SHOWN = 20;
/** Further losses of a kind are only counted, so that memory does not grow with a bucket. */
const MOST_KEPT = 10_000;

/** What cannot move. Each is a thing in words, with how many of it there are. */
export class Losses {
  readonly #found = new Map<Loss, Map<string, number>>();

  add(loss: Loss, what: string, count = 1): void {
    if (count === 0) return;
    const things = this.#found.get(loss) ?? new Map<string, number>();
    const words = things.size < MOST_KEPT || things.has(what) ? what : 'other objects';
    this.#found.set(loss, things.set(words, (things.get(words) ?? 0) + count));
  }

  addAll(other: Losses): void {
    for (const [loss, things] of other.#found) for (const [what, count] of things) this.add(loss, what, count);
  }

  beyond(accepted: Loss[]): Loss[] {
    return [...this.#found.keys()].filter((loss) => !isAccepted(loss, accepted)).sort();
  }

  lines(all = false): string[] {
    return [...this.#found].sort().flatMap(([loss, things]) => {
      const total = [...things.values()].reduce((sum, count) => sum + count, 0);
      const lines = [...things].map(
        ([what, count]) => `    ${printable(what)}${count > 1 || what.endsWith('objects') ? `: ${count}` : ''}`,
      );
      const more =
        !all && lines.length > MOST_SHOWN ? [`    and ${lines.length - MOST_SHOWN} more, which --dry-run lists`] : [];
      return [`  ${loss} (${total}): ${LOSSES[loss]}`, ...lines.slice(0, all ? undefined : MOST_SHOWN), ...more];
    });
  }
}
