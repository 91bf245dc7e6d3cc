import { EventTargetEntry, EventTargetSpec, EventTargetStatus, typeOf } from './event-target.ts';
import { named } from '../../inputs.ts';
import { entriesOf, type Descriptor } from '../descriptor.ts';

export const eventTarget = {
  plural: 'eventtargets',
  noun: 'event target',
  spec: EventTargetSpec,
  status: EventTargetStatus,
  columns: { Target: '.spec.name' },
  list: 'eventTargets' as const,
  entries: entriesOf("Where buckets' notifications and the audit log go.", EventTargetEntry),
  recorded: (spec) => ({ [typeOf(spec)]: {} }),
  inputs: ({ credsSecret }) => named('Secret', credsSecret?.name),
} satisfies Descriptor<EventTargetSpec>;
