import { permanent, transient } from '../../../failures/failure.ts';
import type { GroupSpec } from '../../../schemas/items/group.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import { deletion, refuse, type Context, type Reconciler } from '../../reconciler.ts';
import { theirs } from '../../survey.ts';
import { sweepingAmong, unavailablePolicies } from '../user/policies.ts';
import { groupsOf, MEMBERS, membership, planGroup, type DesiredGroup, type ObservedGroup } from './plan.ts';
import type { GroupFacts } from '../../../backends/backend.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import { adoptsByName } from '../../mode.ts';

/** A declared user has its earlier access keys too, for as long as service accounts hang on them. */
async function accessKeysOf(member: string, present: string[], context: Context): Promise<string[]> {
  const declared = context.find('User', { name: member });
  const existing: string[] = [];
  // A declared user whose Secret is missing has no access key yet, and an imported one is named after its own.
  if (declared?.names.length === 0) return present.filter((accessKey) => accessKey === member);
  for (const accessKey of declared?.names ?? [member])
    if (present.includes(accessKey) || (await context.backend.identities?.readUser(accessKey)))
      existing.push(accessKey);
  return existing;
}

/** The policies that someone is about to get: the new ones, or all if a member joins. */
function gained({ policies }: DesiredGroup, group: GroupFacts | undefined, accessKeys: string[]): string[] {
  const all = policies ?? group?.policies ?? [];
  const someoneJoins = accessKeys.some((accessKey) => !group?.members.includes(accessKey));
  return someoneJoins ? all : all.filter((policy) => !group?.policies.includes(policy));
}

export const groupReconciler: Reconciler<GroupSpec, ItemStatus, DesiredGroup, ObservedGroup> = {
  forTeams: 'closed',

  resolve({ spec: { name, policies, members, disabled, adopt } }, { backend, mode }) {
    groupsOf(backend);
    const sorted = policies && [...new Set(policies)].sort();
    return Promise.resolve({ name, policies: sorted, members, disabled, adopt: Boolean(adopt) || adoptsByName(mode) });
  },

  claim: ({ name }) => ({ name }),
  namesOf: ({ spec }) => [spec.name],

  async observe(desired, _status, context) {
    const { name, members = [], policies = [] } = desired;
    const group = await groupsOf(context.backend).read(name);
    const [accessKeys, missing] = [new Set<string>(), [] as string[]];
    for (const member of members) {
      const found = await accessKeysOf(member, group?.members ?? [], context);
      if (found.length === 0) missing.push(member);
      for (const accessKey of found) accessKeys.add(accessKey);
    }
    const message = `waiting for user ${missing.join(', ')}, which is not on the server: declare it, or correct the name`;
    const waiting = context.mode.inCluster
      ? transient('WaitingForUser', message)
      : permanent('WaitingForUser', message);
    return {
      group,
      accessKeys: [...accessKeys].sort(),
      missingMembers: missing.length > 0 ? waiting : undefined,
      sweeping: await sweepingAmong(gained(desired, group, [...accessKeys]), context),
      unavailable: await unavailablePolicies(policies, group?.policies ?? [], context),
    };
  },

  plan: planGroup,

  inherit: ({ managed }, ours) => ({ ...ours, owned: true, managed }),
  toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `group ${spec.name}` : undefined),
  leavesOpen: ({ spec }) =>
    spec.policies?.length && !spec.disabled ? 'the group is retained: its members keep its rights' : undefined,

  async planRemoval({ spec: { name }, status }, { backend }) {
    const groups = groupsOf(backend);
    const { members } = (await groups.read(name)) ?? {};
    if (!members) return { actions: [] };
    if (members.length === 0) return { actions: [deletion(`group ${name}`, () => groups.remove(name))] };
    if (status?.managed?.includes(MEMBERS)) return { actions: membership(name, members, false) };
    return refuse(permanent('InUse', `it has members that its spec does not manage: ${members.join(', ')}`));
  },

  async survey(survey) {
    const { groups } = survey.backend;
    const entries: object[] = [];
    for (const [name] of theirs((await groups?.list())?.map((group) => [group, group]))) {
      if (isDistinguishedName(name)) {
        survey.leaveOut('Group', name, 'it is in LDAP');
        continue;
      }
      const { policies, members, enabled } = (await groups?.read(name)) ?? {};
      const entry = { name, policies, members, disabled: enabled === false || undefined };
      entries.push(...survey.entry('Group', entry));
    }
    return entries;
  },
};
