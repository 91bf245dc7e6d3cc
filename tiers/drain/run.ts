import type { RewriteRules } from '../../backends/contract/tiers.ts';
import type { Amount } from '../../objects/progress.ts';
import { addTo, nothing, type Moved } from '../moved.ts';
import type { OpenTier, TierOptions } from '../open.ts';
import { retainedUntil, STAYS, whyStays, type Case, type Stay } from './ways.ts';

export interface DrainOptions extends TierOptions {
  dryRun?: boolean;
  writersStopped?: boolean;
  relay?: boolean;
  maxBytes?: number;
}

/** The versions of one bucket that stay on the tier for one reason. */
export interface Staying extends Amount {
  bucket: string;
  reason: Stay;
  message: string;
  /** The key of one of them. */
  example: string;
  /** When the last retention among them ends. */
  lockedUntil?: string;
  legalHolds?: number;
}

/** What the steps of one drain share, and the count of what it leaves on the tier. */
export class Run {
  readonly tier: OpenTier;
  readonly options: DrainOptions;
  readonly rules: RewriteRules;
  readonly #staying = new Map<string, Staying>();
  #plannedBytes = 0;

  constructor(tier: OpenTier, options: DrainOptions, rules: RewriteRules) {
    this.tier = tier;
    this.options = options;
    this.rules = rules;
  }

  get staying(): Staying[] {
    return [...this.#staying.values()];
  }

  /** Whether the version must stay on the tier. If so, it is counted. */
  leaves(bucket: string, version: Moved, one: Case | 'needsKey'): boolean {
    const reason = one === 'needsKey' ? one : whyStays(one);
    if (!reason) return false;
    const staying = this.#count(bucket, version, reason);
    if (one === 'needsKey' || reason !== 'locked') return true;
    if (one.locks?.isHeld) staying.legalHolds = (staying.legalHolds ?? 0) + 1;
    if (retainedUntil(one) > Math.max(one.now, Date.parse(staying.lockedUntil ?? '') || 0))
      staying.lockedUntil = new Date(retainedUntil(one)).toISOString();
    return true;
  }

  /** Whether the version would take this run past --max-bytes. If so, it is counted. The first one never is. */
  isOverLimit(bucket: string, version: Moved): boolean {
    const isOver = this.#plannedBytes > 0 && this.#plannedBytes + version.size > (this.options.maxBytes ?? Infinity);
    if (isOver) this.#count(bucket, version, 'overLimit');
    else this.#plannedBytes += version.size;
    return isOver;
  }

  #count(bucket: string, { key, size }: Moved, reason: Stay): Staying {
    const id = `${bucket} ${reason}`;
    const staying = this.#staying.get(id) ?? { bucket, reason, ...nothing(), message: STAYS[reason], example: key };
    this.#staying.set(id, staying);
    addTo(staying, size);
    return staying;
  }
}
