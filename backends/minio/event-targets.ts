import { element, elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { keyNames, NOTIFY, targetsIn, toConfig } from '../admin-api/target-config.ts';
import type {
  EventTargetApi,
  EventTargetChange,
  EventTargetFacts,
  RestartApi,
  TargetName,
} from '../contract/events.ts';
import type { MinioConfig, Scope } from './config.ts';

const KEY_NAMES = keyNames({ tls: 'tls', sasl: 'sasl' });
/** MinIO parses these too, and does not show them while they are empty. */
const UNSHOWN_KEYS: Record<string, object> = { nats: { streaming_cluster_id: '', user_credentials: '' } };

const scopeOf = ({ type, name }: TargetName): Scope => ({ subsystem: NOTIFY + type, name });
const idOf = ({ type, name }: TargetName): string => `${type}:${name}`;

/** MinIO saves a change to its event targets at once, and shows and uses it only after a restart. */
export class MinioEventTargets implements EventTargetApi {
  readonly restarts: RestartApi = {
    uptimeMs: async () => (await this.#config.uptime()).longestMs,
    restart: () => this.#config.restart(),
    wasRemoved: (target) => this.#removed.has(idOf(target)),
  };
  readonly #config: MinioConfig;
  readonly #removed = new Set<string>();

  constructor(config: MinioConfig) {
    this.#config = config;
  }

  async list(fresh: boolean): Promise<EventTargetFacts[]> {
    return targetsIn(await this.#config.entries(fresh), KEY_NAMES);
  }

  async whyDown({ type, name }: EventTargetFacts): Promise<string | undefined> {
    const statusIn = (info: JsonObject): string => {
      const ofType = elements(element(info, 'services'), 'notifications').flatMap((group) => elements(group, type));
      const target = ofType.find((entry) => Object.hasOwn(entry, name));
      return textOf(element(target, name), 'status');
    };
    if (statusIn(await this.#config.info.recent()) === 'online') return undefined;
    const status = statusIn(await this.#config.info.fresh());
    return status === 'online' ? undefined : status || 'not started';
  }

  async write(change: EventTargetChange): Promise<void> {
    const values = { enable: 'on', ...toConfig(change, KEY_NAMES) };
    await this.#config.set('write event target', scopeOf(change), values, UNSHOWN_KEYS[change.type]);
    this.#removed.delete(idOf(change));
  }

  async remove(target: TargetName): Promise<void> {
    await this.#config.delete('remove event target', scopeOf(target));
    this.#removed.add(idOf(target));
  }
}
