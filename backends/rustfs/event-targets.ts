import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { permanent } from '../../failures/failure.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import { isObject, type JsonObject } from '../../schemas/json.ts';
import { parseConfig } from '../admin-api/config-text.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import { keyNames, NOTIFY, targetsIn, toConfig } from '../admin-api/target-config.ts';
import {
  HIDDEN,
  type EventTargetApi,
  type EventTargetChange,
  type EventTargetFacts,
  type TargetName,
} from '../events.ts';
import type { ApiClient, Call } from '../http/api-client.ts';

const KEY_NAMES = keyNames({ tls: 'tls_enable', sasl: 'sasl_enable' });

interface Listed {
  facts: EventTargetFacts;
  whyDown: string | undefined;
}

function whyDown(endpoint: JsonObject, isModuleOn: boolean): string | undefined {
  if (!isModuleOn) return 'its notify module is off: set RUSTFS_NOTIFY_ENABLE=true on every server';
  if (endpoint.status === 'online') return undefined;
  return textOf(endpoint, 'health_reason') || textOf(endpoint, 'status');
}

/** RustFS uses a change at once. A write replaces the whole target, and no read shows a secret. */
export class RustfsEventTargets implements EventTargetApi {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  readonly #listing: SharedRead<Listed[]>;
  readonly #oneAtATime = pLimit(1);

  constructor(client: ApiClient, dialect: Dialect, listingReuseMs: number) {
    this.#client = client;
    this.#dialect = dialect;
    this.#listing = new SharedRead(() => this.#readListing(), listingReuseMs);
  }

  async list(fresh: boolean): Promise<EventTargetFacts[]> {
    return (await (fresh ? this.#listing.fresh() : this.#listing.recent())).map(({ facts }) => facts);
  }

  async whyDown({ name, type }: EventTargetFacts): Promise<string | undefined> {
    return (await this.#listing.recent()).find(({ facts }) => facts.name === name && facts.type === type)?.whyDown;
  }

  async write(change: EventTargetChange): Promise<void> {
    const { name, type } = change;
    const before = (await this.list(true)).find((target) => target.name === name && target.type === type);
    const values = Object.entries({ ...before?.values, ...change.values }).filter(([, value]) => value);
    const config = Object.entries({
      ...before?.others,
      ...toConfig({ ...change, values: Object.fromEntries(values) }, KEY_NAMES),
    });
    const [lost] = config.find(([, value]) => value === HIDDEN) ?? [];
    if (lost)
      throw permanent(
        'InUse',
        `a change would erase its ${lost}, which the server does not show: give it in credsSecret, or remove it by hand`,
      );
    const body = JSON.stringify({ key_values: config.map(([key, value]) => ({ key, value })) });
    await this.#change({
      ...adminCall(this.#dialect, 'write event target', 'PUT', ['target', NOTIFY + type, name]),
      body,
    });
  }

  remove({ type, name }: TargetName): Promise<void> {
    return this.#change(
      adminCall(this.#dialect, 'remove event target', 'DELETE', ['target', NOTIFY + type, name, 'reset']),
    );
  }

  async #change(call: Call): Promise<void> {
    await this.#oneAtATime(() => this.#client.send(call)).finally(() => this.#listing.forget());
  }

  async #readListing(): Promise<Listed[]> {
    const call = adminCall(this.#dialect, 'list event targets', 'GET', ['target', 'list']);
    const reply = await this.#client.json<JsonObject>(
      call,
      (value) => isObject(value) && 'notification_endpoints' in value,
    );
    const endpoints = elements(reply, 'notification_endpoints');
    const listed: Listed[] = [];
    for (const type of new Set(endpoints.map((endpoint) => textOf(endpoint, 'service')))) {
      for (const facts of await this.#readTargets(type)) {
        const endpoint = endpoints.find(({ service, account_id: id }) => service === type && id === facts.name) ?? {};
        listed.push({ facts, whyDown: whyDown(endpoint, reply?.notify_enabled !== false) });
      }
    }
    return listed;
  }

  async #readTargets(type: string): Promise<EventTargetFacts[]> {
    const call = adminCall(this.#dialect, 'read event targets', 'GET', ['get-config-kv'], { key: NOTIFY + type });
    return targetsIn(parseConfig((await this.#client.send(call))?.body.toString() ?? '', 'escaped'), KEY_NAMES);
  }
}
