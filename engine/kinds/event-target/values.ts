import type { EventTargetFacts, TargetValues } from '../../../backends/contract/events.ts';
import { permanent } from '../../../failures/failure.ts';
import { typeOf, type EventTargetEntry } from '../../../schemas/kinds/event-target/event-target.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { KubeObject } from '../../../schemas/resource.ts';
import type { Inputs } from '../../loop/inputs.ts';

export const SECRET_FIELD = ['spec', 'credsSecret'];
/** Some brokers take a token as the username. */
export const SECRET_VALUES = ['token', 'username', 'password'];
export const ADDRESS_VALUES = ['endpoint', 'broker', 'brokers', 'address'];

export const addressesIn = (field: string, value: string): string[] =>
  field === 'brokers' ? value.split(',') : [value];

/** What is declared, and an empty value for each managed field that has left the spec. */
export function withRemovedCleared(values: Record<string, string>, managed: string[] = []): Record<string, string> {
  return { ...Object.fromEntries(managed.map((field) => [field, ''])), ...values };
}

/** What a spec says, as the text that a server keeps. */
export function valuesOf(spec: EventTargetEntry): TargetValues {
  const { webhook, kafka, mqtt, nats, queueDir, queueLimit, credsSecret } = spec;
  const values = {
    ...webhook,
    ...nats,
    ...(mqtt && { ...mqtt, qos: String(mqtt.qos ?? 1) }),
    ...(kafka && { topic: kafka.topic, brokers: kafka.brokers.join(','), tls: kafka.tls ? 'on' : '' }),
    sasl: kafka && credsSecret && 'on',
    queueDir,
    queueLimit: queueLimit?.toString(),
  };
  return defined(values) as TargetValues;
}

export function credentialsIn(secret: KubeObject, spec: EventTargetEntry, inputs: Inputs): TargetValues {
  const { key } = spec.credsSecret ?? {};
  if (typeOf(spec) !== 'webhook') {
    const username = inputs.secret(secret, 'username', SECRET_FIELD);
    return { username, password: inputs.secret(secret, key ?? 'password', SECRET_FIELD) };
  }
  const token = inputs.secret(secret, key ?? 'token', SECRET_FIELD);
  // The servers would send no Authorization header at all.
  if (/^\S+( \S+)?$/.test(token)) return { token };
  const fix = 'store one word, or a scheme and one word, such as "Basic abc="';
  throw permanent(
    'InvalidSecret',
    `the token in Secret ${secret.metadata.name} has stray spaces: ${fix}`,
    SECRET_FIELD,
  );
}

/** A server's target as an entry of a Tenant, less `credsSecret`. */
export function entryOf({ name, type, values }: EventTargetFacts): { name: string } {
  const { endpoint, brokers, topic, tls, broker, qos = '0', address, subject, queueDir, queueLimit } = values;
  const blocks: Record<string, object> = {
    webhook: { endpoint },
    kafka: { brokers: brokers?.split(','), topic, tls: tls ? true : undefined },
    mqtt: { broker, topic, qos: Number(qos) },
    nats: { address, subject },
  };
  const fields = { [type]: defined(blocks[type] ?? {}), queueDir, queueLimit: queueLimit && Number(queueLimit) };
  return { name, ...fields };
}
