import { Type } from '@sinclair/typebox';
import { constrained, object, optional, integer } from '../../validation/builders.ts';
import { BYTE_QUANTITY, parseBytes } from '../../values/quantity.ts';

export const byteSize = constrained(
  Type.Unsafe<string | number>({
    description: 'Bytes, or a size such as 100Gi, 100GiB or 10GB.',
    'x-kubernetes-int-or-string': true,
    pattern: BYTE_QUANTITY,
    hint: 'write a size such as 100Gi or 500M',
  }),
  {
    message: 'write a size such as 100Gi, above zero and under 8Pi',
    holds: (value) => parseBytes(value) > 0 && Number.isSafeInteger(parseBytes(value)),
  },
);

export const Quota = constrained(
  object('Hard limits on what the bucket holds.', {
    size: optional(byteSize),
    objects: optional(integer('The most objects. Garage only.', 0, Number.MAX_SAFE_INTEGER)),
  }),
  {
    message: 'set size, objects or both',
    cel: 'has(self.size) || has(self.objects)',
    holds: ({ size, objects }) => (size ?? objects) !== undefined,
  },
);
