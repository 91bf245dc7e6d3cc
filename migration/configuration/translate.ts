import pMap from 'p-map';
import type { Backend } from '../../backends/contract/backend.ts';
import { HIDDEN } from '../../backends/contract/events.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { Survey } from '../../engine/store/survey.ts';
import { counted } from '../../schemas/values/counted.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import type { EventTargetEntry } from '../../schemas/kinds/event-target/event-target.ts';
import type { ItemKind } from '../../schemas/kinds/items.ts';
import { defined, isObject, type JsonObject } from '../../schemas/values/json.ts';
import { UserError } from '../../failures/user-error.ts';
import { translateBucket } from './buckets.ts';
import { addSignIn, type MaybeInLdap } from './sign-in.ts';
import type { IdentityProviderEntry } from '../../schemas/kinds/identity-provider/identity-provider.ts';
import { typeOf } from '../../schemas/kinds/event-target/event-target.ts';
import { addKeys, type Draft, type Translation } from '../identities.ts';
import type { Loss, Losses } from '../losses.ts';
import { holdersOn } from '../rights/holders.ts';
import { onlyDenials } from '../../s3-documents/policy.ts';
import { asServerReads } from '../../backends/contract/capabilities.ts';

type Named = MaybeInLdap;
type Group = Named & { members?: string[] };

function denialsIn(buckets: BucketEntry[]): Map<string, JsonObject> {
  return new Map(
    buckets.flatMap(({ name, policy }) => {
      const denials = isObject(policy?.inline) ? onlyDenials(policy.inline) : undefined;
      return denials ? [[name, denials] as const] : [];
    }),
  );
}

/** The names of the buckets that may hold old versions. */
async function withVersions(buckets: BucketEntry[], source: Backend, parallelism: number): Promise<string[]> {
  const names: string[] = [];
  await pMap(
    buckets,
    async ({ name, versioning }) => {
      if (versioning || (await source.buckets.hasSuspendedVersioning?.(name))) names.push(name);
    },
    { concurrency: parallelism },
  );
  return names;
}

/** The event targets that the destination can have. Their Secrets are added to the draft. */
async function eventTargets(
  entries: EventTargetEntry[],
  source: Backend,
  draft: Draft,
  { destination, losses }: Translation,
): Promise<EventTargetEntry[]> {
  if (entries.length === 0) return [];
  const facts = (await Promise.all([source.eventTargets?.list(true), source.auditTargets?.list(true)])).flat();
  return entries.flatMap((entry) => {
    const { name, credsSecret, auditLog, notifications } = entry;
    const { token, username, password } = facts.find((target) => target?.name === name)?.values ?? {};
    const losesAudit = auditLog && !destination.auditTargets?.types.includes(typeOf(entry));
    const hasUse = destination.eventTargets && !(losesAudit && notifications === false);
    if (!hasUse || [token, password].includes(HIDDEN)) {
      losses.add('settings', `event target ${name}`);
      return [];
    }
    if (losesAudit) losses.add('settings', `the audit log to event target ${name}`);
    if (credsSecret)
      draft.secrets.set(credsSecret.name, defined({ token, username, password }) as Record<string, string>);
    return [losesAudit ? defined({ ...entry, auditLog: undefined }) : entry];
  });
}

/** A member that no run makes would keep its group waiting. */
function withMovedMembers(groups: Group[], users: Named[], losses: Losses): Group[] {
  const moved = new Set(users.map(({ name }) => name));
  return groups.map((group) => {
    for (const member of group.members ?? [])
      if (!moved.has(member))
        losses.add('policies', `group ${group.name}: its member ${member}, which does not move as a user`);
    return defined({ ...group, members: group.members?.filter((member) => moved.has(member)) });
  });
}

export interface Wave {
  /** The buckets of --buckets. Undefined means all. */
  wanted: string[] | undefined;
  /** The buckets of earlier runs, and whether each is still at the destination. */
  earlier: Map<string, boolean>;
}

const isIn = ({ wanted, earlier }: Wave, bucket: string): boolean =>
  wanted?.includes(bucket) ?? earlier.get(bucket) !== false;

/** By kind, the loss that it is when an item is left out. */
const LOSS_OF: Record<ItemKind, Loss> = {
  Tier: 'settings',
  EventTarget: 'settings',
  IdentityProvider: 'settings',
  Policy: 'policies',
  User: 'policies',
  Group: 'policies',
  Bucket: 'settings',
  AccessKey: 'keys',
};

/** What every destination needs of the source's configuration. */
interface Found {
  survey: Survey;
  buckets: BucketEntry[];
  tiers: Named[];
  targets: EventTargetEntry[];
  providers: IdentityProviderEntry[];
}

const entriesOf = async <T = Named>(kind: ItemKind, survey: Survey): Promise<T[]> =>
  (await RECONCILERS[kind].survey(survey)) as T[];

export async function readSource(source: Backend, tenant: string, parallelism: number): Promise<Found> {
  const survey = new Survey(source, tenant, parallelism, { takesOwned: true, takesSecrets: true });
  const [buckets, tiers, targets, providers] = await Promise.all([
    entriesOf<BucketEntry>('Bucket', survey),
    entriesOf('Tier', survey),
    entriesOf<EventTargetEntry>('EventTarget', survey),
    entriesOf<IdentityProviderEntry>('IdentityProvider', survey),
  ]);
  return { survey, buckets, tiers, targets, providers };
}

/** The source's configuration, as the destination can have it. Keys get grants on the buckets of earlier waves too. */
export async function translate(
  source: Backend,
  { survey, buckets: all, tiers, targets: foundTargets, providers }: Found,
  wave: Wave,
  given: Omit<Translation, 'buckets' | 'denials' | 'versioned' | 'retired'>,
): Promise<Draft> {
  const { destination, losses } = given;
  const unknown = wave.wanted?.find((name) => !all.some((bucket) => bucket.name === name));
  if (unknown) throw new UserError(`--buckets: the source has no bucket ${unknown} that can be migrated`);
  const granted = all.filter(({ name }) => isIn(wave, name) || wave.earlier.get(name));
  const translation = {
    ...given,
    buckets: granted.map(({ name }) => name),
    retired: [...wave.earlier.keys()].filter((name) => wave.earlier.get(name) && !all.some((one) => one.name === name)),
    denials: denialsIn(granted),
    versioned: await withVersions(granted, source, survey.parallelism),
  };
  const marks = new Map([...survey.marks].filter(([name]) => isIn(wave, name)));
  const { versioned, denials } = translation;
  const others = all.filter(({ name }) => !isIn(wave, name)).map(({ name }) => name);
  const draft: Draft = { lists: {}, secrets: new Map(), keyMap: [], marks, others, versioned, denials, notes: [] };

  // Two servers on one remote prefix would delete each other's objects.
  for (const { name } of tiers) losses.add('tiering', `tier ${name}`);
  const targets = await eventTargets(foundTargets, source, draft, translation);
  const targetNames = targets.flatMap(({ name, notifications }) => (notifications === false ? [] : name));
  draft.lists.eventTargets = targets;
  draft.lists.buckets = all
    .filter(({ name }) => isIn(wave, name))
    .map((bucket) => translateBucket(bucket, destination.capabilities, targetNames, losses));
  const [policies = [], groups = [], users = []] = destination.identities
    ? [
        await entriesOf<Named & { document: { inline: JsonObject } }>('Policy', survey),
        await entriesOf<Group>('Group', survey),
        await entriesOf('User', survey),
      ]
    : [];
  for (const { document } of policies) document.inline = asServerReads(document.inline, source.capabilities, 'Deny');
  draft.lists.policies = policies;
  const { holders, generated } = await holdersOn(survey.backend, await survey.exportedKeys());
  const isOwn = ({ ldap }: Named): boolean => ldap === undefined;
  addKeys(holders, users.filter(isOwn), draft, translation);
  draft.lists.groups = withMovedMembers(groups.filter(isOwn), draft.lists.users ?? [], losses);
  await addSignIn({ users, groups, providers }, source, draft, translation);
  if (generated > 0)
    draft.notes.push(
      `Tenantry generated ${counted(generated, 'key')}. Such keys stay behind: their resources get new ones.`,
    );
  for (const { kind, name = '', text, isWhole } of survey.leftOut) {
    if (kind === 'Bucket' && !isIn(wave, name)) continue;
    if (kind === 'User' && given.remade.includes(name)) continue;
    losses.add(kind === 'Bucket' && isWhole ? 'buckets' : LOSS_OF[kind], text);
  }
  return draft;
}
