import type { Static } from '@sinclair/typebox';
import {
  constrained,
  described,
  exactlyOne,
  list,
  object,
  opaque,
  optional,
  text,
  textMap,
} from '../validation/builders.ts';
import { DNS_NAME, dnsName } from '../fields.ts';

const host = text('A host name, which may start with "*.".', {
  pattern: DNS_NAME.source.replace('^', '^(\\*\\.)?'),
  maxLength: 253,
  hint: 'write a host name such as s3.example.com, with no scheme, port or path',
});

const Exposure = constrained(
  object('A way in from outside the cluster. Set ingress or httpRoute.', {
    hosts: list('The names that clients use.', host, 16, 1),
    annotations: optional(textMap('For the Ingress or HTTPRoute.')),
    ingress: optional(
      object('Create an Ingress.', {
        className: optional(dnsName("Its IngressClass. Default: the cluster's.")),
        tlsSecretName: optional(dnsName('A Secret with the certificate for hosts.')),
      }),
    ),
    httpRoute: optional(
      object('Create an HTTPRoute.', {
        parentRefs: list('The Gateways to attach to.', opaque('As in an HTTPRoute.'), 32, 1),
      }),
    ),
  }),
  exactlyOne('ingress', 'httpRoute'),
);
export type Exposure = Static<typeof Exposure>;

export const Expose = constrained(
  object('Ingresses or HTTPRoutes for the servers.', {
    s3: optional(described('For S3 and the admin API. Set ingress or httpRoute.', Exposure)),
    console: optional(described('For the web console. Set ingress or httpRoute.', Exposure)),
  }),
  {
    field: 'console',
    message: 'S3 and the console each take every path of a host: give them different hosts',
    holds: ({ s3, console }) => !console?.hosts.some((name) => s3?.hosts.includes(name)),
  },
);
