import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../backends/contract/backend.ts';
import { canonicalPolicy, onlyDenials } from '../../s3-documents/policy.ts';
import type { ItemKind } from '../../schemas/kinds/items.ts';
import { counted } from '../../schemas/values/counted.ts';
import { checkBucket } from './bucket-checks.ts';
import { visitBuckets } from '../../access/buckets.ts';
import { isWorkerKey, readEveryone, type Caller, type Everyone } from '../../access/callers.ts';
import { isOurBucket, type Declared } from './declared.ts';
import { typeOf } from '../../schemas/kinds/event-target/event-target.ts';
import { checkProvider } from './provider-checks.ts';
import { CHECKS, DECLARE_IT, IS_IN_VARIABLES, type Audit, type Finding, type FindingKind } from './findings.ts';
import { checkCaller, isAudited, listsEveryBucket, madeAt } from './key-checks.ts';
import { allGaps, noGaps, readOptional, type Gaps } from '../../access/gaps.ts';
import { SEAL_NAME } from '../../backends/own-buckets.ts';
import { keyringIn } from '../../backends/contract/keyring.ts';

/** `message` is for something that no resource declares. There is no finding if one does. */
function unlessDeclared(declared: Declared, kind: ItemKind & FindingKind, name: string, message: string): Finding[] {
  return declared.named(kind, name) ? [] : [{ check: 'undeclared', kind, name, message }];
}

/** Tiers, event targets and the targets of the audit log. */
export async function undeclaredRemotes(
  { tiers, eventTargets, auditTargets }: Backend,
  declared: Declared,
  gaps: Gaps,
): Promise<Finding[]> {
  const [registered = [], targets = [], audits = []] = await Promise.all([
    readOptional(tiers?.list(false), 'tiers', gaps),
    readOptional(eventTargets?.list(false), 'event targets', gaps),
    readOptional(auditTargets?.list(false), 'audit targets', gaps),
  ]);
  const ofTiers = registered.flatMap(({ name, endpoint, bucket }) => {
    const host = URL.parse(endpoint)?.host ?? 'its remote';
    const message = `no resource declares it, and objects can move to ${bucket} at ${host}: ${DECLARE_IT}`;
    return unlessDeclared(declared, 'Tier', name, message);
  });
  const fixFor = (isFixed: boolean): string => (isFixed ? IS_IN_VARIABLES : DECLARE_IT);
  const ofAudits = audits.flatMap(({ name, type, enabled, isFixed }): Finding[] => {
    const item = declared.named('EventTarget', name);
    const isDeclared = item?.kind === 'EventTarget' && item.spec.auditLog && typeOf(item.spec) === type;
    const message = `no resource sends the audit log to this ${type} target, which is told of every request: ${fixFor(isFixed)}`;
    return (enabled || isFixed) && !isDeclared ? [{ check: 'undeclared', kind: 'EventTarget', name, message }] : [];
  });
  const ofTargets = targets.flatMap(({ name, type, enabled, isFixed }) => {
    const fix = fixFor(isFixed);
    const message = `no resource declares this ${type} target, which can be told objects' names: ${fix}`;
    return enabled || isFixed ? unlessDeclared(declared, 'EventTarget', name, message) : [];
  });
  return [...ofTiers, ...ofTargets, ...ofAudits];
}

function undeclaredRights({ groups, policies }: Everyone, { backend, declared }: Audit): Finding[] {
  const ofGroups = [...groups].flatMap(([name, group]) => {
    const has = `${counted(group.members.length, 'member')} and ${group.policies.join(', ') || 'no policy'}`;
    return unlessDeclared(declared, 'Group', name, `no resource declares it, and it has ${has}: ${DECLARE_IT}`);
  });
  const ofPolicies = [...policies].flatMap(([name, document]) => {
    const stock = backend.capabilities.builtInPolicies.get(name);
    const isSeal = name.startsWith(`${SEAL_NAME}.`) && equal(onlyDenials(document), document);
    // The policy of generated keys is reported with them.
    if (isSeal || keyringIn(name) === name) return [];
    if (!stock) return unlessDeclared(declared, 'Policy', name, `no resource declares it: ${DECLARE_IT}`);
    const message = 'it is built in, and differs from the usual one: put that back, or accept this';
    return equal(canonicalPolicy(stock), canonicalPolicy(document))
      ? []
      : unlessDeclared(declared, 'Policy', name, message);
  });
  return [...ofGroups, ...ofPolicies];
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
  const [everyone, ofRemotes, providers = [], gapsInBuckets] = await Promise.all([
    readEveryone(backend),
    undeclaredRemotes(backend, declared, gaps),
    readOptional(backend.identityProviders?.list(false), 'identity providers', gaps),
    visitBuckets(backend, parallelism, async (bucket) => {
      ofBuckets.push(...(await checkBucket(bucket, audit)));
      if (!isOurBucket(bucket.name)) bucketIds.push(bucket.id);
    }),
  ]);
  const ofCallers = everyone.callers.flatMap((caller) => checkCaller(caller, bucketIds, audit));
  const ofProviders = providers.flatMap((provider) => checkProvider(provider, everyone, declared));
  return {
    findings: [...ofBuckets, ...ofCallers, ...ofProviders, ...undeclaredRights(everyone, audit), ...ofRemotes].sort(
      inOrder,
    ),
    gaps: allGaps(everyone.gaps, gapsInBuckets, gaps, await unlistedBuckets(everyone.callers, backend), {
      unseen: unseenOf(everyone.callers, declared),
    }),
  };
}
