import type { Static } from '@sinclair/typebox';
import { constrained, integer, list, object, oneOf, optional, text } from '../../validation/builders.ts';

const origin = constrained(
  text('A scheme and host, such as https://app.example.com. One "*" stands for any text.', {
    pattern: '^([^\\s/]+|[^\\s/]+://[^\\s/]+)$',
    maxLength: 300,
    hint: 'write an origin as browsers send it, with no path and no final slash: https://app.example.com',
  }),
  { message: 'use at most one "*"', holds: (value) => value.split('*').length <= 2 },
);

const header = text('A header.', {
  pattern: "^[-!#$%&'*+.^_`|~0-9a-zA-Z]+$",
  maxLength: 128,
  hint: 'write one header name for each entry, such as Content-Type',
});

export const CorsRule = object('What some origins may ask from a browser.', {
  id: optional(text('A name for the rule.', { minLength: 1, maxLength: 255 })),
  allowedOrigins: list('Where the page may come from.', origin, 100, 1),
  allowedMethods: list('What it may do.', oneOf('A method.', ['GET', 'PUT', 'POST', 'DELETE', 'HEAD']), 5, 1),
  allowedHeaders: optional(list('Headers that it may send. "*" is any.', header, 100)),
  exposeHeaders: optional(list('Headers of the reply that it may read, such as ETag.', header, 100)),
  maxAgeSeconds: optional(integer('How long a browser may remember the answer.')),
});
export type CorsRule = Static<typeof CorsRule>;

export const Cors = list(
  'CORS rules, of which the first that matches counts. An empty list removes all.',
  CorsRule,
  100,
);

export const Website = object('Serve the objects to anyone, as a site. It counts as anonymous access.', {
  indexDocument: optional(
    text('The object to serve for a folder. Default index.html.', { minLength: 1, maxLength: 1024 }),
  ),
  errorDocument: optional(text('The object to serve when one is missing.', { minLength: 1, maxLength: 1024 })),
});
export type Website = Static<typeof Website>;
