import type { EventTargetChange, EventTargetFacts } from '../contract/events.ts';
import type { ConfigEntry } from './config-text.ts';

export const NOTIFY = 'notify_';
export const AUDIT = 'audit_';

/** Where a server's name for a field is not the spec's, by type. `sasl` follows from a password. */
export type KeyNames = Record<string, Record<string, string>>;

const QUEUE = { queueDir: 'queue_dir', queueLimit: 'queue_limit' };
const LOGIN = { username: 'username', password: 'password' };

export function keyNames(kafka: { tls: string; sasl: string }): KeyNames {
  return {
    webhook: { endpoint: 'endpoint', token: 'auth_token', ...QUEUE },
    kafka: {
      brokers: 'brokers',
      topic: 'topic',
      username: 'sasl_username',
      password: 'sasl_password',
      ...kafka,
      ...QUEUE,
    },
    mqtt: { broker: 'broker', topic: 'topic', qos: 'qos', ...LOGIN, ...QUEUE },
    nats: { address: 'address', subject: 'subject', ...LOGIN, ...QUEUE },
  };
}

const SWITCHES = ['tls', 'sasl'];

/** The values under the server's own names. An empty value is sent as whatever turns that setting off. */
export function toConfig({ type, values }: EventTargetChange, names: KeyNames): Record<string, string> {
  const off = (field: string): string => (SWITCHES.includes(field) ? 'off' : field === 'queueLimit' ? '0' : '');
  return Object.fromEntries(
    Object.entries(values).map(([field, value]) => [names[type]?.[field] ?? field, value || off(field)]),
  );
}

const isOn = (value: string | undefined): boolean => /^(on|true|1)$/i.test(value ?? '');

function factsOf(entry: ConfigEntry, defaults: Record<string, string>, names: KeyNames): EventTargetFacts {
  const type = entry.subsystem.slice(entry.subsystem.indexOf('_') + 1);
  const { enable = 'on', comment: _ignored, ...rest } = entry.values;
  const facts: EventTargetFacts = {
    name: entry.name,
    type,
    enabled: isOn(enable),
    isFixed: Object.keys(entry.variables).length > 0,
    values: {},
    others: {},
  };
  for (const [key, value] of Object.entries(rest)) {
    const [field] = Object.entries(names[type] ?? {}).find(([, name]) => name === key) ?? [];
    const isUnset =
      field && SWITCHES.includes(field) ? !isOn(value) : value === '' || (value === '0' && field !== 'qos');
    if (isUnset) continue;
    if (field) facts.values[field] = SWITCHES.includes(field) ? 'on' : value;
    else if (value !== defaults[key]) facts.others[key] = value;
  }
  return facts;
}

/** The entry without a name holds the defaults, and is a target too if it is turned on. */
export function targetsIn(entries: ConfigEntry[], names: KeyNames, prefix: string = NOTIFY): EventTargetFacts[] {
  const targets = entries.filter(({ subsystem }) => subsystem.startsWith(prefix));
  return targets
    .map((entry) => {
      const defaults = targets.find(({ subsystem, name }) => subsystem === entry.subsystem && name === '_');
      const isOwnDefault = defaults === entry || isOn(defaults?.values.enable ?? 'on');
      return factsOf(entry, isOwnDefault ? {} : (defaults?.values ?? {}), names);
    })
    .filter(({ name, enabled, isFixed }) => name !== '_' || enabled || isFixed);
}
