import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../backends/contract/backend.ts';
import { KEYRING_NAME } from '../../backends/contract/keyring.ts';
import { canonicalPolicy, onlyDenials } from '../../s3-documents/policy.ts';
import { counted } from '../../schemas/values/counted.ts';
import { checkBucket } from './bucket-checks.ts';
import { visitBuckets } from '../../access/buckets.ts';
import { isWorkerKey, readEveryone, type Caller, type Everyone } from '../../access/callers.ts';
import { isOurBucket, type Declared } from './declared.ts';
import { CHECKS, type Audit, type Finding } from './findings.ts';
import { checkCaller, isAudited, listsEveryBucket, madeAt } from './key-checks.ts';
import { allGaps, noGaps, readOptional, type Gaps } from '../../access/gaps.ts';
import { SEAL_NAME } from '../../backends/own-buckets.ts';

const DECLARE_IT = 'add it with adopt: true, as tenantry import shows it, or remove it';

const undeclared = (kind: Finding['kind'], name: string, message: string): Finding => ({
  check: 'undeclared',
  kind,
  name,
  message,
});

/** Tiers and event targets. */
export async function undeclaredRemotes(
  { tiers, eventTargets }: Backend,
  declared: Declared,
  gaps: Gaps,
): Promise<Finding[]> {
  const [registered = [], targets = []] = await Promise.all([
    readOptional(tiers?.list(false), 'tiers', gaps),
    readOptional(eventTargets?.list(false), 'event targets', gaps),
  ]);
  const hostOf = (endpoint: string): string => URL.parse(endpoint)?.host ?? 'its remote';
  const ofTiers = registered.map(({ name, endpoint, bucket }) =>
    undeclared(
      'Tier',
      name,
      `no resource declares it, and objects can move to ${bucket} at ${hostOf(endpoint)}: ${DECLARE_IT}`,
    ),
  );
  const ofTargets = targets
    .filter(({ enabled, isFixed }) => enabled || isFixed)
    .map(({ name, type, isFixed }) => {
      const fix = isFixed ? "it is in the server's environment, so remove it there or accept this" : DECLARE_IT;
      return undeclared(
        'EventTarget',
        name,
        `no resource declares this ${type} target, which can be told objects' names: ${fix}`,
      );
    });
  return [...ofTiers, ...ofTargets].filter(({ kind, name }) => !declared.named(kind as 'Tier' | 'EventTarget', name));
}

function undeclaredRights({ groups, policies }: Everyone, { backend, declared }: Audit): Finding[] {
  const found: Finding[] = [];
  for (const [name, group] of groups) {
    const has = `${counted(group.members.length, 'member')} and ${group.policies.join(', ') || 'no policy'}`;
    if (!declared.named('Group', name))
      found.push(undeclared('Group', name, `no resource declares it, and it has ${has}: ${DECLARE_IT}`));
  }
  for (const [name, document] of policies) {
    const stock = backend.capabilities.builtInPolicies.get(name);
    // The policy of generated keys is reported with them.
    if (declared.named('Policy', name) || KEYRING_NAME.exec(name)?.[0] === name) continue;
    if (name.startsWith(`${SEAL_NAME}.`) && equal(onlyDenials(document), document)) continue;
    if (!stock) found.push(undeclared('Policy', name, `no resource declares it: ${DECLARE_IT}`));
    else if (!equal(canonicalPolicy(stock), canonicalPolicy(document)))
      found.push(
        undeclared('Policy', name, 'it is built in, and differs from the usual one: put that back, or accept this'),
      );
  }
  return found;
}

function unseenOf(callers: Caller[], declared: Declared): string[] {
  const ageless = callers.filter((one) => one.enabled && isAudited(one) && !madeAt(one, declared.key(one))).length;
  const ofWorker = callers.filter((one) => isWorkerKey(one) && !isAudited(one)).length;
  const untold = callers.filter((one) => one.enabled && isAudited(one) && one.policies === 'unknown').length;
  return [
    ...(untold > 0 ? [`the rights of ${counted(untold, 'key')}, whose policies the server does not tell`] : []),
    ...(ageless > 0 ? [`the age of ${counted(ageless, 'key')}, which the server does not tell`] : []),
    ...(ofWorker > 0 ? [`who holds the ${counted(ofWorker, 'key')} with the name of Tenantry's own, tnt.worker`] : []),
  ];
}

/** A server gives a key that may not list all buckets a shorter list, and no error. */
async function unlistedBuckets(callers: Caller[], { buckets }: Backend): Promise<Partial<Gaps>> {
  if (!callers.some((one) => one.isTheStores && !listsEveryBucket(one))) return {};
  const unlisted = "any bucket that the store's key may not list";
  // A bucket with no settings has no policy, and so is not public.
  if (await buckets.isExported?.()) return { unseen: [`${unlisted}, unless the server exports settings of it`] };
  return { unread: [`${unlisted}: allow it s3:ListAllMyBuckets`] };
}

function inOrder(a: Finding, b: Finding): number {
  const textOf = ({ kind, name, destination }: Finding): string => `${kind} ${name} ${destination}`;
  return CHECKS.indexOf(a.check) - CHECKS.indexOf(b.check) || (textOf(a) < textOf(b) ? -1 : 1);
}

/** The riskiest first. */
export async function auditServer(audit: Audit): Promise<{ findings: Finding[]; gaps: Gaps }> {
  const { backend, declared, parallelism } = audit;
  const [ofBuckets, bucketIds]: [Finding[], string[]] = [[], []];
  const gaps = noGaps();
  const [everyone, ofRemotes, gapsInBuckets] = await Promise.all([
    readEveryone(backend),
    undeclaredRemotes(backend, declared, gaps),
    visitBuckets(backend, parallelism, async (bucket) => {
      ofBuckets.push(...(await checkBucket(bucket, audit)));
      if (!isOurBucket(bucket.name)) bucketIds.push(bucket.id);
    }),
  ]);
  const ofCallers = everyone.callers.flatMap((caller) => checkCaller(caller, bucketIds, audit));
  return {
    findings: [...ofBuckets, ...ofCallers, ...undeclaredRights(everyone, audit), ...ofRemotes].sort(inOrder),
    gaps: allGaps(everyone.gaps, gapsInBuckets, gaps, await unlistedBuckets(everyone.callers, backend), {
      unseen: unseenOf(everyone.callers, declared),
    }),
  };
}
