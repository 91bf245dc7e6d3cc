import { transient } from '../../../failures/failure.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import { theirs } from '../../store/survey.ts';
import { sweepingAmong, unavailablePolicies } from '../user/policies.ts';
import { groupsOf, planGroup, type DesiredGroup, type ObservedGroup } from './plan.ts';
import type { GroupFacts } from '../../../backends/contract/backend.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import { groupAccounting, planRemoval, toClose } from './removal.ts';
import type { ItemOf } from '../../../schemas/kinds/items.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';

/** A declared user has its earlier access keys too, for as long as service accounts hang on them. */
async function accessKeysOf(member: string, present: string[], context: Context): Promise<string[]> {
  const declared = context.neighbours.find('User', { name: member });
  const existing: string[] = [];
  // A declared user whose Secret is missing has no known access key. An imported user is named after its access key, so it
  // stays.
  if (declared?.names.length === 0) return present.filter((accessKey) => accessKey === member);
  for (const accessKey of declared?.names ?? [member])
    if (present.includes(accessKey) || (await context.backend.identities?.readUser(accessKey)))
      existing.push(accessKey);
  return existing;
}

async function resolveMembers(
  members: string[],
  present: string[],
  context: Context,
): Promise<{ accessKeys: Set<string>; missing: string[] }> {
  const [accessKeys, missing] = [new Set<string>(), [] as string[]];
  for (const member of members) {
    const found = await accessKeysOf(member, present, context);
    if (found.length === 0) missing.push(member);
    for (const accessKey of found) accessKeys.add(accessKey);
  }
  return { accessKeys, missing };
}

/** The policies that someone is about to get: the new ones, or all if a member joins. */
function gained({ policies }: DesiredGroup, group: GroupFacts | undefined, accessKeys: string[]): string[] {
  const all = policies ?? group?.policies ?? [];
  const someoneJoins = accessKeys.some((accessKey) => !group?.members.includes(accessKey));
  return someoneJoins ? all : all.filter((policy) => !group?.policies.includes(policy));
}

export const groupReconciler: Reconciler<ItemOf<'Group'>, ItemStatus, DesiredGroup, ObservedGroup> = {
  forTeams: 'closed',
  accounting: groupAccounting,

  resolve({ spec: { name, policies, members, disabled, adopt } }, { backend, mode }) {
    groupsOf(backend);
    const sorted = policies && distinctSorted(policies);
    return Promise.resolve({ name, policies: sorted, members, disabled, adopt: Boolean(adopt || mode.adopts) });
  },

  async observe(desired, status, context) {
    const { name, members = [], policies = [] } = desired;
    const group = await groupsOf(context.backend).read(name);
    const present = group?.members ?? [];
    let { accessKeys, missing } = await resolveMembers(members, present, context);
    // A member loses its place for a missing User only after a fresh read.
    const mayLackUser = members.some(
      (member) => !present.includes(member) && !context.neighbours.find('User', { name: member }),
    );
    const wouldRemove = present.some((accessKey) => !accessKeys.has(accessKey));
    if (mayLackUser && wouldRemove && (await context.neighbours.refresh?.('User')))
      ({ accessKeys, missing } = await resolveMembers(members, present, context));
    const message = `waiting for user ${missing.join(', ')}, which is not on the server: declare it, or correct the name`;
    const looksRemoved = group && !status.owned && (group.policies.length === 0 || group.members.length === 0);
    return {
      group,
      wasRemoved: looksRemoved && (await context.removalNotes.read('Group', name)) !== undefined,
      accessKeys: [...accessKeys].sort(),
      missingMembers: missing.length > 0 ? transient('WaitingForUser', message) : undefined,
      sweeping: await sweepingAmong(gained(desired, group, [...accessKeys]), context),
      unavailable: await unavailablePolicies(policies, group?.policies ?? [], context),
    };
  },

  plan: planGroup,

  async survey(survey) {
    const { groups } = survey.backend;
    const entries: object[] = [];
    for (const [name] of theirs((await groups?.list())?.map((group) => [group, group]))) {
      // `withLdap` adds the directory's groups.
      if (isDistinguishedName(name)) continue;
      const { policies, members, enabled } = (await groups?.read(name)) ?? {};
      const entry = { name, policies, members, disabled: enabled === false || undefined };
      entries.push(...survey.entry('Group', entry));
    }
    return entries;
  },

  ownership: {
    claim: ({ name }) => ({ name }),
    namesOf: ({ spec }) => [spec.name],
    inherit: ({ managed }, ours) => ({ ...ours, owned: true, managed }),
  },

  removal: {
    toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `group ${spec.name}` : undefined),
    toClose,
    leavesOpen: ({ spec }, isClosed) =>
      spec.policies?.length && !spec.disabled && !isClosed ? 'the group stays: its members keep its rights' : undefined,
    plan: planRemoval,
  },
};
