import type { Static } from '@sinclair/typebox';
import { integer, object, oneOf, optional, text } from '../validation/builders.ts';
import { Decommission } from '../kinds/object-store/decommission.ts';

export const PoolReport = object('The state of one pool.', {
  name: text("The pool's name."),
  servers: integer('How many servers it should have.'),
  readyServers: integer('How many are ready.'),
  spareServers: optional(integer('How many can be down while the pool still takes writes.')),
  image: optional(text('The image that it is to run.')),
  lifecycleState: optional(
    oneOf('Left out for a pool that nobody asked to decommission.', [
      'Decommissioning',
      'Decommissioned',
      'DecommissionCanceled',
      'DecommissionFailed',
    ]),
  ),
  decommission: optional(Decommission),
});
export type PoolReport = Static<typeof PoolReport>;
