import { elements, textOf } from '../../s3-documents/xml.ts';
import { EVENT_TARGET_TYPES } from '../../schemas/kinds/event-target/event-target.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { ConfigEntry } from '../admin-api/config-text.ts';
import { AUDIT, targetsIn } from '../admin-api/target-config.ts';
import type { AuditTargetApi, TargetName } from '../contract/events.ts';
import type { Call } from '../http/api-client.ts';
import { hasShape } from '../http/shape.ts';
import { demandLowerCase, KEY_NAMES, readEntries, RELOAD_TARGET, wholeConfig } from './event-targets.ts';
import type { AdminApi } from '../admin-api/client.ts';

interface Listing {
  endpoints: JsonObject[];
  entries: ConfigEntry[];
}

/**
 * A server that started with no audit target ignores new ones, until its modules are switched. Switching them to what
 * they are makes every server load the audit targets of its configuration.
 */
export async function restartAuditModules(admin: AdminApi): Promise<void> {
  const hasSwitches = (reply: unknown): boolean =>
    hasShape(reply, { notify_enabled: 'boolean', audit_enabled: 'boolean' });
  const switches = await admin.get('read module switches', ['module-switches'], {}, hasSwitches);
  const body = JSON.stringify({ notify_enabled: switches?.notify_enabled, audit_enabled: switches?.audit_enabled });
  await admin.send('reload audit targets', 'PUT', ['module-switches'], { body });
}

/** RustFS uses a change at once, on the server that takes it. `tellOthers` makes the rest follow. */
export function rustfsAuditTargets(admin: AdminApi, tellOthers: () => Promise<void>): AuditTargetApi {
  async function read(): Promise<Listing> {
    const isListing = (value: unknown): boolean => isObject(value) && 'audit_endpoints' in value;
    const reply = await admin.get('list audit targets', ['audit', 'target', 'list'], {}, isListing);
    const endpoints = elements(reply, 'audit_endpoints').filter(({ account_id: name }) => name !== RELOAD_TARGET);
    const subsystems = endpoints.map((endpoint) => AUDIT + textOf(endpoint, 'service'));
    const entries = await readEntries(admin, 'read audit targets', subsystems);
    return { endpoints, entries: entries.filter(({ name }) => name !== RELOAD_TARGET) };
  }
  const listing = admin.listing(read);
  const routeOf = ({ type, name }: TargetName): string[] => ['audit', 'target', AUDIT + type, name];

  async function change(call: Call): Promise<void> {
    await admin.client.send(call).finally(() => listing.forget());
    await tellOthers();
  }

  return {
    types: EVENT_TARGET_TYPES,
    asStored: (values) => values,
    list: async (fresh) => targetsIn((await (fresh ? listing.fresh() : listing.recent())).entries, KEY_NAMES, AUDIT),
    async whyDown({ name, type }) {
      const { endpoints } = await listing.recent();
      const endpoint = endpoints.find(({ account_id: id, service }) => id === name && service === type);
      return endpoint?.status === 'online' ? undefined : textOf(endpoint ?? {}, 'health_reason') || 'offline';
    },
    async write(target) {
      demandLowerCase(target);
      const { entries } = await listing.fresh();
      const before = entries.find(({ name, subsystem }) => name === target.name && subsystem === AUDIT + target.type);
      const body = JSON.stringify({ key_values: wholeConfig(target, before) });
      await change(admin.call('write audit target', 'PUT', routeOf(target), { body }));
    },
    remove: (target) => change(admin.call('remove audit target', 'DELETE', [...routeOf(target), 'reset'])),
  };
}
