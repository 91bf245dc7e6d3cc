import { Type } from '@sinclair/typebox';
import { object, text } from '../../validation/builders.ts';

export const BucketUsage = object(
  'What it holds, as the server counted it. A change of under 1% can take a day to show.',
  {
    bytes: Type.Integer({ description: 'Its size.', format: 'int64' }),
    objects: Type.Integer({ description: 'Its objects.', format: 'int64' }),
    readAt: text('When these figures were read. They are not written again while they hold.'),
  },
);
