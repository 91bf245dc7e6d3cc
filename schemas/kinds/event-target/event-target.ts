import type { Static } from '@sinclair/typebox';
import {
  constrained,
  exactlyOne,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  type Rule,
} from '../../validation/builders.ts';
import { absolutePath, dataKey, dnsName, itemFields } from '../../fields.ts';
import type { Resource } from '../../resource.ts';
import { itemStatusFields } from '../../status.ts';
import { hasValidHost } from '../../values/url-host.ts';
import { named } from '../../inputs.ts';
import { entriesOf, localSpecOf, type Descriptor } from '../descriptor.ts';

export const EVENT_TARGET_TYPES = ['webhook', 'kafka', 'mqtt', 'nats'] as const;
export type EventTargetType = (typeof EVENT_TARGET_TYPES)[number];

export const eventTargetName = text("The target's name on the server.", {
  pattern: '^[_a-zA-Z0-9][-_a-zA-Z0-9]*$',
  maxLength: 63,
  hint: 'use letters, digits, "-" and "_"',
});

const WORD = { pattern: '^[^\\s\\x00-\\x1f]+$', maxLength: 255, hint: 'use no spaces' };
const HOST_AND_PORT = {
  pattern: '^[^\\s/@,]+:[0-9]{1,5}$',
  maxLength: 300,
  hint: 'write a host and a port, such as broker.example.com:9092',
};

const webhookUrl = constrained(
  text('The URL. A token belongs in credsSecret, and not here.', {
    pattern: '^https?://[^/?#@\\s]+([/?][^#\\s]*)?$',
    maxLength: 2048,
    hint: 'write a URL with no space or password, such as https://indexer.example.com/events',
  }),
  {
    message: 'the host or port is not valid: write a URL such as https://example.com:8443/events',
    holds: hasValidHost,
  },
);

const fields = {
  name: eventTargetName,
  webhook: optional(object('Each event is a POST of JSON.', { endpoint: webhookUrl })),
  kafka: optional(
    object('Each event is a Kafka message. With credsSecret, the server uses SASL.', {
      brokers: list('The brokers to start from.', text('A host and port.', HOST_AND_PORT), 16, 1),
      topic: text('The topic.', WORD),
      tls: optional(flag('Connect with TLS. Default false.')),
    }),
  ),
  mqtt: optional(
    object('Each event is an MQTT message.', {
      broker: text('Its URL.', {
        pattern: '^(tcp|ssl|tls|tcps|ws|wss)://[^@\\s]+$',
        maxLength: 300,
        hint: 'write a URL with no password, such as tcp://mqtt.example.com:1883',
      }),
      topic: text('The topic.', WORD),
      qos: optional(integer('The quality of service. Default 1.', 0, 2)),
    }),
  ),
  nats: optional(
    object('Each event is a NATS message.', {
      address: text('A host and port.', HOST_AND_PORT),
      subject: text('The subject.', WORD),
    }),
  ),
  credsSecret: optional(
    object('A Secret with token for a webhook, and with username and password for the others.', {
      name: dnsName('Its name, in the same namespace.'),
      key: optional(dataKey('The key that holds the token or password, if it has another name.')),
    }),
  ),
  queueDir: optional(
    absolutePath(
      'A folder on each server that holds events while the target is down. In a Tenant with pools, the default is on the first volume.',
    ),
  ),
  queueLimit: optional(integer('The most events in that folder.', 1)),
  auditLog: optional(flag("Also send it the server's audit log, which has an entry for each request. Default false.")),
  notifications: optional(flag('With auditLog, false sets the target up for the audit log alone. Default true.')),
  allowRestart: optional(
    flag('MinIO loads a change only when it starts. true lets Tenantry restart it. Default false.'),
  ),
  ...itemFields,
};

const DESCRIPTION = "Where a server sends its buckets' events. Set one of webhook, kafka, mqtt and nats.";

const hasUse: Rule<{ auditLog?: boolean; notifications?: boolean }> = {
  field: 'notifications',
  message: 'nothing would be sent to it: set auditLog: true, or remove this',
  holds: ({ auditLog, notifications }) => auditLog === true || notifications !== false,
};

export const EventTargetEntry = constrained(object(DESCRIPTION, fields), exactlyOne(...EVENT_TARGET_TYPES), hasUse);
export type EventTargetEntry = Static<typeof EventTargetEntry>;

export const EventTargetSpec = localSpecOf(EventTargetEntry);
export type EventTargetSpec = Static<typeof EventTargetSpec>;

export const EventTargetStatus = object('What the worker saw and did.', {
  ...itemStatusFields,
  loaded: optional(flag('The running server has the target, so buckets can name it.')),
  sent: optional(text("A digest of the fields, and of the Secret's version, that were last sent.")),
  savedAt: optional(text('When the server saved a change that it has not loaded yet.')),
  restarted: optional(flag('The server was already restarted for that change.')),
  audit: optional(
    object('Set while the target gets the audit log.', {
      type: oneOf('The type of the target that gets it.', EVENT_TARGET_TYPES),
      sent: text('A digest of what was last sent for that.'),
      managed: list('The fields that were sent.', text('A field.'), 32),
    }),
  ),
});
export type EventTargetStatus = Static<typeof EventTargetStatus>;

export type EventTarget = Resource<EventTargetSpec, EventTargetStatus, 'EventTarget'>;

/** The other types have only hosts and ports. */
export const urlOf = ({ webhook, mqtt }: EventTargetEntry): string | undefined => webhook?.endpoint ?? mqtt?.broker;

export function typeOf(entry: EventTargetEntry): EventTargetType {
  return EVENT_TARGET_TYPES.find((type) => entry[type]) ?? 'webhook';
}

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
