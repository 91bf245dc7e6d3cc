import { idOf, keyOf, type KubeObject } from '../../schemas/resource.ts';
import { CLAIMS } from '../../schemas/claims/claim.ts';
import { ITEM_KINDS, ITEMS, nameOf, type Item } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace } from '../../schemas/kinds/definitions.ts';
import { colors, printable } from '../../text/terminal.ts';
import type { Family, Overview } from './overview.ts';
import type { ResourceState } from './state.ts';
import { grouped } from '../../schemas/values/maps.ts';

interface Branch {
  label: string;
  children: Branch[];
}

const TINTS = { Ready: colors.green, Pending: colors.yellow, Failed: colors.red };
const MOST_NAMED = 8;

const leaf = (label: string): Branch => ({ label, children: [] });
const labelOf = (item: Item): string => (isInStoreNamespace(item) ? nameOf(item) : keyOf(item));

function draw({ label, children }: Branch): string[] {
  const below = children.flatMap((child, index) => {
    const [first, rest] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return draw(child).map((line, row) => (row === 0 ? first : rest) + line);
  });
  return [label, ...below];
}

function namesByKind(items: Item[]): string[] {
  return ITEM_KINDS.flatMap((kind) => {
    const names = items.filter((item) => item.kind === kind).map(labelOf);
    const more = names.length > MOST_NAMED ? `, and ${names.length - MOST_NAMED} more` : '';
    return names.length > 0 ? `holds up ${ITEMS[kind].list}: ${names.slice(0, MOST_NAMED).join(', ')}${more}` : [];
  });
}

function branchFor(name: string, state: ResourceState, holdsUp: Item[] = []): Branch {
  const { kind, phase, reason, message, fix, heldUpBy, serviceAccounts } = state;
  const pods = serviceAccounts && `short-lived keys for: ${serviceAccounts.join(', ') || 'nobody'}`;
  const shownPhase = TINTS[phase](kind === CLAIMS.kind && phase === 'Ready' ? 'Bound' : phase);
  const label = `${printable(name)}  ${shownPhase}${reason === 'Reconciled' ? '' : `  ${printable(reason)}`}`;
  const details = heldUpBy ? [] : [pods, message, fix && `fix: ${fix}`, ...namesByKind(holdsUp)];
  return { label, children: details.flatMap((text) => (text ? leaf(colors.dim(printable(text))) : [])) };
}

function treeOf({ key, tenant, store, items }: Family, states: Overview['states']): Branch {
  const stateFor = (object: KubeObject): ResourceState => states.get(idOf(object)) as ResourceState;
  const rootCause = (id: string): string =>
    states.get(id)?.heldUpBy === undefined ? id : rootCause(states.get(id)?.heldUpBy ?? '');
  const waiting = items.filter((item) => stateFor(item).heldUpBy);
  const held = grouped(waiting.map((item) => [rootCause(idOf(item)), item]));
  const branchOf = (name: string, object: KubeObject): Branch =>
    branchFor(name, stateFor(object), held.get(idOf(object)));

  const root = tenant
    ? branchOf(`Tenant ${key}`, tenant)
    : store
      ? branchOf(`ObjectStore ${key}`, store)
      : leaf(`On ObjectStore ${key}`);
  const storeBranch = tenant && store && stateFor(store).phase !== 'Ready' ? [branchOf('store', store)] : [];
  const pools = (tenant?.status?.pools ?? []).map(({ name, servers, readyServers }) =>
    leaf(`${name}  ${readyServers} of ${servers} servers ready`),
  );
  const groups = ITEM_KINDS.map((kind) => ({
    label: ITEMS[kind].list,
    children: items
      .filter((item) => item.kind === kind && !stateFor(item).heldUpBy)
      .map((item) => branchOf(labelOf(item), item)),
  }));
  const filled = [{ label: 'pools', children: pools }, ...groups].filter(({ children }) => children.length > 0);
  return { ...root, children: [...root.children, ...storeBranch, ...filled] };
}

/** Each cause is told once, with what it holds up under it. */
export function statusTrees({ families, claims, states }: Overview): string {
  const trees = families.map((family) => treeOf(family, states));
  const children = claims.map((claim) => branchFor(keyOf(claim), states.get(idOf(claim)) as ResourceState));
  if (children.length > 0) trees.push({ label: 'ObjectBucketClaims', children });
  return trees.map((tree) => draw(tree).join('\n')).join('\n\n');
}
