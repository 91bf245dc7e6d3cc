import type { Backend, GroupFacts } from '../../../backends/contract/backend.ts';
import { permanent } from '../../../failures/failure.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import type { Accounting } from '../../keys/accounting/holdings.ts';
import type { Context } from '../../loop/context.ts';
import { deletion, type Action, type Plan } from '../../loop/action.ts';
import { isSince, notingRemoval, RemovalNotes, withNote } from '../../store/removal-notes.ts';
import { POLICIES } from '../user/policies.ts';
import { groupsOf, MEMBERS, membership } from './plan.ts';
import type { ItemOf } from '../../../schemas/kinds/items.ts';

type Group = ItemOf<'Group'>;
type Part = typeof POLICIES | typeof MEMBERS;

/**
 * What the group loses when it leaves Git. Policies that were attached by hand could not be put back, so such a group
 * loses the members that we gave it instead.
 */
function partGiven({ status }: Group): Part | undefined {
  return ([POLICIES, MEMBERS] as const).find((part) => status?.managed?.includes(part));
}

function takeAway(name: string, part: Part, { members }: GroupFacts, backend: Backend): Promise<void> {
  const groups = groupsOf(backend);
  return part === POLICIES ? groups.attachPolicies(name, []) : groups.setMembership(name, members, false);
}

function closing(name: string, part: Part, group: GroupFacts): Action<ItemStatus> {
  return {
    verb: 'update',
    id: part,
    before: group[part],
    after: [],
    risk: `the members of group ${name} lose its rights`,
    event: {
      type: 'Normal',
      reason: 'AccessEnded',
      message: `took away the ${part} of group ${name}. Putting it back returns them`,
    },
    protects: true,
    ends: { rights: { group: part === POLICIES ? { name, policies: [] } : { name, leaving: group.members } } },
    run: ({ backend }) => takeAway(name, part, group, backend),
  };
}

export function toClose(item: Group): string | undefined {
  const { name, policies, members, deletionPolicy } = item.spec;
  const givesAccess = (policies ?? members ?? partGiven(item)) !== undefined;
  return givesAccess && deletionPolicy !== 'Orphan' ? `the access of group ${name}` : undefined;
}

async function closingActions(item: Group, group: GroupFacts, context: Context): Promise<Action<ItemStatus>[]> {
  const [{ name }, part] = [item.spec, partGiven(item)];
  if (!part) return [];
  if (group[part].length > 0) return withNote(closing(name, part, group), notingRemoval('Group', name));
  const note = await context.removalNotes.read('Group', name);
  return isSince(note, item.metadata.creationTimestamp) ? [] : [notingRemoval('Group', name)];
}

export async function planRemoval(item: Group, context: Context, isLast: boolean): Promise<Plan<ItemStatus>> {
  const { name, deletionPolicy } = item.spec;
  const groups = groupsOf(context.backend);
  const group = await groups.read(name);
  if (!group) return { actions: [] };
  if (deletionPolicy !== 'Delete') return { actions: await closingActions(item, group, context) };

  const { members } = group;
  if (members.length === 0) return { actions: [deletion(`group ${name}`, () => groups.remove(name))] };
  if (item.status?.managed?.includes(MEMBERS)) return { actions: membership(name, members, false) };
  return {
    actions: isLast ? [] : await closingActions(item, group, context),
    obstacle: permanent('InUse', `it has members that its spec does not manage: ${members.join(', ')}`),
  };
}

export const groupAccounting: Accounting<Group> = {
  isShareable: true,
  accessOf(item) {
    const part = partGiven(item);
    return part ? [{ group: item.spec.name, part }] : [];
  },
  looksAfter: ({ spec, status }, { group }) => status?.owned === true && spec.name === group,

  async findLeftover({ group: name = '', part }, backend) {
    const group = await groupsOf(backend).read(name);
    if (!group || (part !== POLICIES && part !== MEMBERS) || group[part].length === 0)
      return { keys: [], closings: [] };
    const run = async (): Promise<void> => {
      await new RemovalNotes(backend).write('Group', name);
      await takeAway(name, part, group, backend);
    };
    return { keys: [], closings: [{ what: `the ${part} of group ${name}`, run }], members: group.members };
  },
};
