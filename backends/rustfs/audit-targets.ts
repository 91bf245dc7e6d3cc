import { SharedRead } from '../../concurrency/shared-read.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import { EVENT_TARGET_TYPES } from '../../schemas/kinds/event-target/event-target.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { parseConfig, type ConfigEntry } from '../admin-api/config-text.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import { AUDIT, targetsIn } from '../admin-api/target-config.ts';
import type { AuditTargetApi, TargetName } from '../contract/events.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { hasShape } from '../http/shape.ts';
import { demandLowerCase, KEY_NAMES, RELOAD_TARGET, wholeConfig } from './event-targets.ts';

interface Listing {
  endpoints: JsonObject[];
  entries: ConfigEntry[];
}

/**
 * A server that started with no audit target ignores new ones, until its modules are switched. Switching them to what
 * they are makes every server load the audit targets of its configuration.
 */
export async function restartAuditModules(client: ApiClient, dialect: Dialect): Promise<void> {
  const { notify_enabled, audit_enabled } =
    (await client.json<JsonObject>(adminCall(dialect, 'read module switches', 'GET', ['module-switches']), (reply) =>
      hasShape(reply, { notify_enabled: 'boolean', audit_enabled: 'boolean' }),
    )) ?? {};
  await client.send({
    ...adminCall(dialect, 'reload audit targets', 'PUT', ['module-switches']),
    body: JSON.stringify({ notify_enabled, audit_enabled }),
  });
}

/** RustFS uses a change at once, on the server that takes it. `tellOthers` makes the rest follow. */
export function rustfsAuditTargets(
  client: ApiClient,
  dialect: Dialect,
  listingReuseMs: number,
  tellOthers: () => Promise<void>,
): AuditTargetApi {
  async function read(): Promise<Listing> {
    const call = adminCall(dialect, 'list audit targets', 'GET', ['audit', 'target', 'list']);
    const reply = await client.json<JsonObject>(call, (value) => isObject(value) && 'audit_endpoints' in value);
    const endpoints = elements(reply, 'audit_endpoints').filter(({ account_id: name }) => name !== RELOAD_TARGET);
    const entries: ConfigEntry[] = [];
    for (const type of new Set(endpoints.map((endpoint) => textOf(endpoint, 'service')))) {
      const ofType = adminCall(dialect, 'read audit targets', 'GET', ['get-config-kv'], { key: AUDIT + type });
      entries.push(...parseConfig((await client.send(ofType))?.body.toString() ?? '', 'escaped'));
    }
    return { endpoints, entries: entries.filter(({ name }) => name !== RELOAD_TARGET) };
  }
  const listing = new SharedRead(read, listingReuseMs);
  const routeOf = ({ type, name }: TargetName): string[] => ['audit', 'target', AUDIT + type, name];

  async function change(call: Call): Promise<void> {
    await client.send(call).finally(() => listing.forget());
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
      await change({ ...adminCall(dialect, 'write audit target', 'PUT', routeOf(target)), body });
    },
    remove: (target) => change(adminCall(dialect, 'remove audit target', 'DELETE', [...routeOf(target), 'reset'])),
  };
}
