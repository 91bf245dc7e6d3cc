import type { Static } from '@sinclair/typebox';
import { constrained, described, list, object, optional, text } from './builders.ts';
import { eventTargetName } from './event-target.ts';

const event = text('An event, as S3 names it.', {
  pattern: '^s3:[A-Z][A-Za-z]*(:([A-Z][A-Za-z]*|\\*))?$',
  maxLength: 100,
  hint: 'write an event such as s3:ObjectCreated:* or s3:ObjectRemoved:Delete',
});

const keyPart = (description: string): ReturnType<typeof text> =>
  constrained(text(description, { maxLength: 1024 }), {
    message: 'the servers read "*" as any text, and refuse a backslash: remove it',
    holds: (value) => !/[*\\]/.test(value),
  });

export const Notification = object('Some events, and where they go.', {
  target: described('An event target: declared, or already on the server.', eventTargetName),
  events: list('What to tell of.', event, 64, 1),
  prefix: optional(keyPart('Only for keys that start with this.')),
  suffix: optional(keyPart('Only for keys that end with this.')),
});
export type Notification = Static<typeof Notification>;

export const Notifications = list('Exactly its notifications. An empty list removes all.', Notification, 100);
