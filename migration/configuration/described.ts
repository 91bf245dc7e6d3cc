import pMap from 'p-map';
import type { Backend } from '../../backends/contract/backend.ts';
import { surveyBucket } from '../../engine/kinds/bucket/survey.ts';
import { rightsOf } from '../../engine/kinds/access-key/survey.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { Survey } from '../../engine/store/survey.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { ITEM_KINDS, ITEMS, type ItemKind } from '../../schemas/kinds/items.ts';
import { defined, type JsonObject } from '../../schemas/values/json.ts';
import type { Draft } from '../identities.ts';
import { EVERYTHING } from '../../backends/contract/bulk.ts';
import { keyringOn } from '../../engine/keys/keyrings.ts';

/** An entry of a Tenant's list, with the values of its Secret. A key whose secret is not known has no `secretkey`. */
export interface Fields extends JsonObject {
  name: string;
  credsSecret?: { name: string };
  secretValues?: Record<string, string>;
}

/** One item of a server's configuration. */
export interface DescribedItem {
  kind: ItemKind;
  fields: Fields;
}

export type Configuration = Pick<Draft, 'lists' | 'secrets'>;

export const isKey = ({ kind, fields }: DescribedItem): boolean =>
  (kind === 'User' && !fields.ldap) || kind === 'AccessKey';

/** The name by which the destination knows the item. */
export const nameOnServer = (item: DescribedItem): string =>
  (isKey(item) && item.fields.secretValues?.accesskey) || item.fields.name;

export const labelOf = (item: DescribedItem): string => `${item.kind} ${nameOnServer(item)}`;

export function describedIn({ lists, secrets }: Configuration): DescribedItem[] {
  return ITEM_KINDS.flatMap((kind) =>
    ((lists[ITEMS[kind].list] ?? []) as Fields[]).map((entry) => ({
      kind,
      fields: defined({ ...entry, secretValues: secrets.get(entry.credsSecret?.name ?? '') }),
    })),
  );
}

/** A key whose secret is not known is named by its access key, which leaves the secret as it is. */
export function draftOf(items: DescribedItem[]): Configuration {
  const draft: Configuration = { lists: {}, secrets: new Map() };
  for (const { kind, fields } of items) {
    const { secretValues, credsSecret, ...rest } = fields;
    const isNamed = isKey({ kind, fields }) && secretValues?.secretkey === undefined;
    if (credsSecret && secretValues && !isNamed) draft.secrets.set(credsSecret.name, secretValues);
    const entry = isNamed ? { accessKey: secretValues?.accesskey } : { credsSecret };
    (draft.lists[ITEMS[kind].list] ??= []).push(defined({ ...rest, ...entry }));
  }
  return draft;
}

/** Reads items as the destination has them now. */
export class ItemReader {
  readonly #survey: Survey;
  readonly #lists = new Map<ItemKind, Promise<object[]>>();

  private constructor(survey: Survey) {
    this.#survey = survey;
  }

  /** The items that exist, by label. Where the server gives no key's secret, the secret in `items` is tried. */
  static async read(backend: Backend, items: DescribedItem[], parallelism: number): Promise<Map<string, Fields>> {
    const wanted = { ...EVERYTHING, buckets: items.filter(({ kind }) => kind === 'Bucket').length };
    const reader = new ItemReader(new Survey(backend, '', parallelism, { takesOwned: true, wanted }));
    const found = new Map<string, Fields>();
    await pMap(
      items,
      async (item) => {
        const fields = await reader.#fieldsOf(item);
        if (fields)
          found.set(
            labelOf(item),
            defined({ ...fields, secretValues: await reader.#secretOf(item, fields) }) as Fields,
          );
      },
      { concurrency: parallelism },
    );
    return found;
  }

  async #fieldsOf(item: DescribedItem): Promise<JsonObject | undefined> {
    const [{ kind }, name] = [item, nameOnServer(item)];
    if (kind === 'Bucket') return (await surveyBucket(name, this.#survey))[0] as Fields | undefined;
    if (kind === 'AccessKey') return this.#accessKey(name, item.fields.user as string | undefined);
    if (!this.#lists.has(kind)) this.#lists.set(kind, RECONCILERS[kind].survey(this.#survey));
    return ((await this.#lists.get(kind)) as Fields[]).find((entry) => entry.name === name);
  }

  /** A key is read from its keyring, since a survey leaves out the keys that an AccessKey manages. */
  async #accessKey(accessKey: string, user: string | undefined): Promise<JsonObject | undefined> {
    const { backend } = this.#survey;
    const { policies = [] } = (!user && (await backend.identities?.readUser(accessKey))) || {};
    const name = policies.find((policy) => policy.startsWith(RESERVED_NAME_PREFIX)) ?? RESERVED_NAME_PREFIX;
    const found = await keyringOn(backend, { name }, user).read(accessKey, undefined, true);
    return found && { user, ...rightsOf({ ...found, isOutdated: false }), disabled: !found.enabled || undefined };
  }

  async #secretOf(item: DescribedItem, { disabled }: JsonObject): Promise<Fields['secretValues']> {
    if (!isKey(item)) return undefined;
    const [accesskey, tried] = [nameOnServer(item), item.fields.secretValues?.secretkey];
    const { secretKey } = (await this.#survey.exportedKeys()).get(accesskey) ?? {};
    if (secretKey) return { accesskey, secretkey: secretKey };
    // A disabled key's secret cannot be tried, so it is taken to be unchanged.
    const works =
      tried &&
      (disabled ?? (await this.#survey.backend.identities?.keyWorks({ accessKey: accesskey, secretKey: tried })));
    return works ? { accesskey, secretkey: tried } : { accesskey };
  }
}
