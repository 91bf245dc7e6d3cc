import { REASONS, type Reason } from '../../schemas/reasons.ts';
import type { Phase } from '../../schemas/status.ts';
import { ITEMS } from '../../schemas/items/all.ts';
import type { Tenant } from '../../schemas/tenant.ts';
import { colors, printable } from './terminal.ts';

interface Branch {
  label: string;
  children: Branch[];
}

const TINTS = { Ready: colors.green, Pending: colors.yellow, Failed: colors.red };

function stateOf(
  name: string,
  { phase = 'Pending', reason = 'Progressing', message }: { phase?: Phase; reason?: string; message?: string },
): Branch {
  const label = `${printable(name)}  ${TINTS[phase](phase)}`;
  if (phase === 'Ready' && (reason === 'Reconciled' || !message)) return { label, children: [] };
  const fix = Object.hasOwn(REASONS, reason) ? `fix: ${REASONS[reason as Reason][1]}` : undefined;
  const details = [message, fix].flatMap((text) =>
    text ? [{ label: colors.dim(printable(text)), children: [] }] : [],
  );
  return { label: `${label}  ${printable(reason)}`, children: details };
}

function draw({ label, children }: Branch): string[] {
  const below = children.flatMap((child, index) => {
    const [first, rest] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return draw(child).map((line, row) => (row === 0 ? first : rest) + line);
  });
  return [label, ...below];
}

export function statusTree({ metadata, status = {} }: Tenant): string {
  const state =
    status.observedGeneration === metadata.generation ? status : { message: 'the newest spec has not been seen yet' };
  const root = stateOf(`Tenant ${metadata.namespace}/${metadata.name}`, state);
  const pools = (status.pools ?? []).map(({ name, servers, readyServers }) => ({
    label: `${name}  ${readyServers} of ${servers} servers ready`,
    children: [],
  }));
  const groups = [
    { label: 'pools', children: pools },
    ...Object.values(ITEMS).map(({ list }) => ({
      label: list,
      children: (status.provisioning?.[list] ?? []).map((item) => stateOf(item.name, item)),
    })),
  ];
  return draw({ ...root, children: [...root.children, ...groups.filter(({ children }) => children.length > 0)] }).join(
    '\n',
  );
}
