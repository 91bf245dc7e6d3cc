import { isDeepStrictEqual as equal } from 'node:util';
import { demand, type Capabilities, type Feature } from '../../../../backends/contract/capabilities.ts';
import { permanent, transient, type Failure } from '../../../../failures/failure.ts';
import { deletesMore, removesOldVersions } from '../../../../s3-documents/expiry.ts';
import { withoutIdleRule } from '../../../../s3-documents/idle-rule.ts';
import { readLifecycle } from '../../../../s3-documents/lifecycle-text.ts';
import { canonicalRules, tiersNamedBy } from '../../../../s3-documents/lifecycle.ts';
import { joinMoves, KEPT_BACK_BYTES, withoutMark, type StoredRule } from '../../../../s3-documents/smallest-objects.ts';
import type { BucketEntry } from '../../../../schemas/kinds/bucket/bucket.ts';
import type { LifecycleRule } from '../../../../schemas/kinds/bucket/lifecycle.ts';
import type { Context } from '../../../loop/context.ts';
import { type BucketSetting, type SettingState, type DesiredValue, waitsAmong } from './setting.ts';
import { sentenceOf, unlessEmpty } from '../../../../schemas/values/lists.ts';

/** What a rule needs of a server. */
export function featuresOf(rule: LifecycleRule): Feature[] {
  const moves = Math.max(rule.transitions?.length ?? 0, rule.noncurrentVersionTransitions?.length ?? 0);
  const needs: [used: unknown, Feature][] = [
    [moves > 0, 'lifecycle transitions'],
    [moves > 1, 'several transitions in one rule'],
    [
      rule.noncurrentVersionExpiration ?? rule.expiration?.expiredObjectDeleteMarker,
      'lifecycle rules for old versions',
    ],
    [rule.filter?.tag ?? rule.filter?.and?.tags, 'lifecycle filters by tag'],
    [rule.expiration?.expiredObjectAllVersions, 'expiredObjectAllVersions'],
    [rule.delMarkerExpiration, 'delMarkerExpiration'],
    [rule.abortIncompleteMultipartUpload, 'abortIncompleteMultipartUpload'],
  ];
  return needs.filter(([used]) => used).map(([, feature]) => feature);
}

function checkRules(rules: LifecycleRule[], capabilities: Capabilities): void {
  for (const feature of ['lifecycle rules' as const, ...rules.flatMap(featuresOf)])
    demand(capabilities, feature, ['spec', 'lifecycle']);
}

async function rulesIn({ lifecycle: written }: BucketEntry, context: Context): Promise<LifecycleRule[] | undefined> {
  if (!written) return undefined;
  const { configMapKeyRef, rules: inline = [] } = written;
  const asWritten = configMapKeyRef
    ? await context.inputs.document(configMapKeyRef, ['spec', 'lifecycle', 'configMapKeyRef'], readLifecycle)
    : inline;
  // A document that was exported from a server has rules in the parts that we stored.
  const rules = joinMoves(withoutIdleRule(canonicalRules(asWritten)));
  for (const rule of rules) {
    const why = context.backend.tiers?.whyNotRule(rule);
    if (why) throw permanent('Unsupported', `rule ${rule.id}: ${why}`, ['spec', 'lifecycle']);
  }
  return rules;
}

const movesEmptyObjects = (rules: StoredRule[] = []): boolean => rules.some((rule) => rule.movesEmptyObjects);

async function whyMissing(tier: string, context: Context): Promise<Failure | undefined> {
  const declared = context.neighbours.declared('Tier', tier);
  if (declared === 'Ready') return undefined;
  if (declared) return transient('WaitingForTier', `lifecycle is waiting for tier ${tier}, which is ${declared}`);
  if ((await context.backend.tiers?.list(true))?.some(({ name }) => name === tier)) return undefined;
  const message = `lifecycle is waiting for tier ${tier}, which is neither declared nor on the server: declare it, or correct storageClass`;
  return transient('WaitingForTier', message);
}

function desiredValue({
  declared,
  actual = [],
  managed,
  waits,
}: SettingState<LifecycleRule[], LifecycleRule[]>): DesiredValue<LifecycleRule[]> {
  if (!declared) return { value: managed.length > 0 ? undefined : unlessEmpty(actual) };
  const isWaiting = (rule: LifecycleRule): boolean => tiersNamedBy([rule]).some((tier) => waits.has(tier));
  // A rule waits whole, expiry included. Its earlier version stays meanwhile, unless that deletes what the spec would keep.
  const holding = (isHeld: (rule: LifecycleRule) => boolean): LifecycleRule[] | undefined =>
    unlessEmpty(
      declared.flatMap((rule) =>
        isHeld(rule)
          ? actual.filter((old) => old.id === rule.id && !deletesMore(old, declared)).map(withoutMark)
          : [rule],
      ),
    );
  const movesMore = (rule: LifecycleRule): boolean =>
    tiersNamedBy([rule]).some((tier) => !tiersNamedBy(actual.filter(({ id }) => id === rule.id)).includes(tier));
  // Objects must not leave unencrypted, nor expire for good in a bucket that was to keep versions.
  const ids = [
    ...(declared.some(movesMore) ? ['encryption'] : []),
    ...(declared.some((rule) => deletesMore(rule, actual)) ? ['versioning'] : []),
  ];
  const without = holding((rule) => isWaiting(rule) || movesMore(rule) || deletesMore(rule, actual));
  return { value: holding(isWaiting), needs: ids.length > 0 ? { ids, without } : undefined };
}

function expiryRisk(
  before: LifecycleRule[] | undefined,
  after: LifecycleRule[] = [],
  keepsVersions = false,
): string | undefined {
  const sooner = after.filter((rule) => deletesMore(rule, before));
  const purging = sooner.filter((rule) => rule.expiration?.expiredObjectAllVersions ?? rule.delMarkerExpiration);
  const idsOf = (rules: LifecycleRule[]): string => rules.map(({ id }) => id).join(', ');
  if (sooner.length === 0) return undefined;
  const expiry = `a new or shorter expiry deletes objects (rule ${idsOf(sooner)})`;
  const undoing = keepsVersions ? sooner.filter(removesOldVersions) : [];
  return [
    expiry,
    purging.length > 0 ? `, with all their versions, so that none can be restored (rule ${idsOf(purging)})` : '',
    undoing.length > 0 ? `; what a key with keepVersions deletes is then gone for good (rule ${idsOf(undoing)})` : '',
  ].join('');
}

function risk(before: StoredRule[] | undefined, after?: StoredRule[], keepsVersions?: boolean): string | undefined {
  const isMended = movesEmptyObjects(before) && tiersNamedBy(after).length > 0 && !movesEmptyObjects(after);
  const mended = `objects of up to ${KEPT_BACK_BYTES} bytes no longer move, because the server cannot read an empty encrypted one back: write again any that have moved`;
  return sentenceOf([expiryRisk(before, after, keepsVersions), isMended && mended]);
}

export const lifecycle: BucketSetting<LifecycleRule[]> = {
  name: 'lifecycle',
  fields: ['lifecycle'],
  forTeams: 'open',
  fromSpec: rulesIn,
  // An empty list is said outright, so that a plan notices a rule that someone adds by hand.
  toSpec: (rules = []) => ({ lifecycle: { rules: rules.map(withoutMark) } }),
  check: checkRules,
  isWatched: (_permission, isReclaimed) => isReclaimed,
  // Without tiers, a rule names one of the server's own storage classes.
  waitsFor: (rules, context) => waitsAmong(context.backend.tiers ? tiersNamedBy(rules) : [], whyMissing, context),
  desiredValue,
  fallback({ declared, isUnreadable, actual, managed }) {
    const isOurs = !isUnreadable && (declared !== undefined || managed.length > 0);
    if (!actual || !isOurs) return managed.length > 0 ? actual?.map(withoutMark) : actual;
    return unlessEmpty(actual.filter((old) => !deletesMore(old, declared)).map(withoutMark));
  },
  protects: (before = [], after) => movesEmptyObjects(before) || before.some((old) => deletesMore(old, after)),
  isExpected: (before, after) => equal(before?.map(withoutMark), after),
  risk,
};
