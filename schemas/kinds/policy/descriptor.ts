import { named } from '../../inputs.ts';
import { PolicyEntry, PolicySpec } from './policy.ts';
import { ItemStatus } from '../../status.ts';
import { entriesOf, type Descriptor } from '../descriptor.ts';

export const policy = {
  plural: 'policies',
  bulkRead: 'identities',
  spec: PolicySpec,
  status: ItemStatus,
  columns: { Policy: '.spec.name' },
  list: 'policies' as const,
  entries: entriesOf('Named policies.', PolicyEntry),
  recorded: () => ({ document: {} }),
  inputs: ({ document }) => named('ConfigMap', document.configMapKeyRef?.name),
} satisfies Descriptor<PolicySpec>;
