import type { Backend, GroupApi, GroupFacts } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import { together, type Failure } from '../../../failures/failure.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { idsOf, refuse, type Action, type Plan } from '../../loop/action.ts';
import { afterNarrowing, DISABLED, disabledAdvisory, managesSwitch, shouldBeEnabled } from '../../keys/switch.ts';
import { attachment, POLICIES, policyObstacle, widening, type Sweeping, type Unavailable } from '../user/policies.ts';
import { forgettingRemoval } from '../../store/removal-notes.ts';
import { unlessEmpty } from '../../../schemas/values/lists.ts';

export interface DesiredGroup {
  name: string;
  policies: string[] | undefined;
  members: string[] | undefined;
  disabled: boolean | undefined;
  adopt: boolean;
}

export interface ObservedGroup {
  group: GroupFacts | undefined;
  /** The access keys of the members that exist. */
  accessKeys: string[];
  missingMembers: Failure | undefined;
  unavailable: Unavailable;
  sweeping?: Sweeping;
  /** We took its policies or members away when it left Git. */
  wasRemoved?: boolean;
}

/** The entry in `status.managed` that says the members are ours. */
export const MEMBERS = 'members';

export function groupsOf({ groups, capabilities }: Backend): GroupApi {
  if (!groups) throw unsupported(capabilities, 'groups');
  return groups;
}

export function membership(group: string, accessKeys: string[], areMembers: boolean): Action<ItemStatus>[] {
  if (accessKeys.length === 0) return [];
  const run: Action<ItemStatus>['run'] = ({ backend }) =>
    groupsOf(backend).setMembership(group, accessKeys, areMembers);
  return [
    areMembers
      ? { verb: 'create', id: MEMBERS, after: accessKeys, manages: [MEMBERS], run }
      : {
          verb: 'delete',
          id: 'leaving',
          label: `${MEMBERS} ${accessKeys.join(', ')}`,
          protects: true,
          ends: { rights: { group: { name: group, leaving: accessKeys } } },
          run,
        },
  ];
}

/** Until the members have once been ours, a name that cannot be resolved may stand for any of those on the server. */
function mayHideMembers({ group, missingMembers, accessKeys }: ObservedGroup, status: ItemStatus): boolean {
  const hasOthers = group?.members.some((member) => !accessKeys.includes(member)) ?? false;
  return hasOthers && missingMembers !== undefined && !status.managed?.includes(MEMBERS);
}

function changesTo(
  group: GroupFacts,
  desired: DesiredGroup,
  observed: ObservedGroup,
  status: ItemStatus,
): Action<ItemStatus>[] {
  const { name } = desired;
  const isManaged = (entry: string): boolean => status.managed?.includes(entry) ?? false;
  const isUnsure = mayHideMembers(observed, status);
  const members = !isUnsure && (desired.members || isManaged(MEMBERS)) ? observed.accessKeys : group.members;
  const exact = desired.policies ?? (isManaged(POLICIES) ? [] : group.policies);
  // While one policy is missing, the others are still taken away, but none is added.
  const mayAdd = observed.unavailable.length === 0 && !isUnsure;
  const policies = exact.filter((policy) => mayAdd || group.policies.includes(policy));
  const enabled = shouldBeEnabled(desired.disabled, status) ?? group.enabled;
  const switching: Action<ItemStatus> = {
    verb: 'update',
    id: 'disabled',
    before: !group.enabled,
    after: !enabled,
    protects: !enabled,
    ends: enabled ? undefined : { keys: group.members },
    risk: enabled ? 'its members get their rights again' : 'its members lose all their rights, and not only its own',
    run: ({ backend }) => groupsOf(backend).setEnabled(name, enabled),
  };
  const leavers = group.members.filter((member) => !members.includes(member));
  const leaving = membership(name, leavers, false);
  // Neither may those who leave gain a policy, nor those who join get one that is going.
  const attaching = attachment(
    (names) => ({ group: { name, policies: names } }),
    group.policies,
    policies,
    (backend, names) => groupsOf(backend).attachPolicies(name, names),
  );
  const joiners = members.filter((member) => !group.members.includes(member));
  const joining = membership(name, joiners, true);
  return [
    ...(group.enabled && !enabled ? [switching] : []),
    ...leaving,
    ...attaching.map((action) => ({
      ...action,
      risk: widening(group.policies, policies, observed.sweeping),
      needs: idsOf(leaving),
    })),
    ...joining.map((action) => ({
      ...action,
      risk: widening([], policies, observed.sweeping),
      needs: attaching.some(({ protects }) => protects) ? [POLICIES] : [],
    })),
    ...(enabled && !group.enabled ? [afterNarrowing(switching, [...leaving, ...attaching])] : []),
  ];
}

/** A part that has left the spec stays ours until it has been emptied. */
function managedAfter(
  group: GroupFacts,
  desired: DesiredGroup,
  observed: ObservedGroup,
  status: ItemStatus,
): string[] | undefined {
  const isOwed = (part: 'members' | 'policies'): boolean =>
    group[part].length > 0 && status.managed?.includes(part) === true;
  return unlessEmpty([
    ...(managesSwitch(desired.disabled, group.enabled, status) ? [DISABLED] : []),
    ...((desired.members && !mayHideMembers(observed, status)) || isOwed(MEMBERS) ? [MEMBERS] : []),
    ...(desired.policies || isOwed(POLICIES) ? [POLICIES] : []),
  ]);
}

export function planGroup(desired: DesiredGroup, observed: ObservedGroup, status: ItemStatus): Plan<ItemStatus> {
  const { name, disabled } = desired;
  const { group = { enabled: true, members: [], policies: [] } } = observed;
  const changes = changesTo(group, desired, observed, status);
  const isBare = group.members.length + group.policies.length === 0;
  // A crash just after creating a group leaves it empty, and nobody loses anything if an empty group is taken.
  const isUnproved = observed.group && !status.owned && !desired.adopt && !observed.wasRemoved && !isBare;
  if (isUnproved && observed.missingMembers && mayHideMembers(observed, status)) return refuse(observed.missingMembers);
  if (isUnproved && changes.length > 0)
    return refuse(
      alreadyExists(`group ${name}`, `with other ${changes[0]?.id === 'leaving' ? MEMBERS : changes[0]?.id}`),
    );

  const obstacle = together([policyObstacle(observed.unavailable), observed.missingMembers]);
  const ours = { owned: true, managed: managedAfter(group, desired, observed, status) };
  if (observed.group)
    return {
      actions: [...changes, ...(observed.wasRemoved ? [forgettingRemoval<ItemStatus>('Group', name)] : [])],
      facts: ours,
      obstacle,
      advisory: disabledAdvisory(`group ${name}`, disabled, group.enabled),
    };

  const create: Action<ItemStatus> = {
    verb: 'create',
    id: 'group',
    after: name,
    outcome: ours,
    checkpoint: true,
    run: ({ backend }) =>
      groupsOf(backend)
        .create(name)
        .then(() => ours),
  };
  const afterwards = changes.map(({ manages: _later, ...action }) => ({
    ...action,
    needs: ['group', ...(action.needs ?? [])],
  }));
  return { actions: [create, ...afterwards], facts: { owned: undefined, managed: undefined }, obstacle };
}
