import { existsSync, statSync } from 'node:fs';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';
import { descriptorOf, type Item } from '../../schemas/kinds/items.ts';
import { defined, parseJson } from '../../schemas/values/json.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import { GROUP, idOf, keyOf, objectKey, recode, type KubeObject, secretOf } from '../../schemas/resource.ts';
import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { metadataFromSpec, withMetadataFromSpec } from '../../schemas/keys/secret-metadata.ts';
import { PRIVATE, writeWhole } from '../../text/files.ts';

// Stored formats. Without a cluster, the Secret itself says whose it is.
const FOR_ANNOTATION = `${GROUP}/for`;
/** Up to version 0.2, this annotation said how old the Secret's keys are. The first record takes that over. */
const KEYS_ANNOTATION = `${GROUP}/keys`;

const labelOf = ({ kind, metadata }: Item): string => `${kind}/${metadata.name}`;

function ownerIdOf({ metadata }: KubeObject): string {
  const [kind, name = ''] = metadata.annotations?.[FOR_ANNOTATION]?.split('/') ?? [];
  return `${kind} ${objectKey(metadata.namespace, name)}`;
}

const isFor = (secret: KubeObject, item: Item): boolean => ownerIdOf(secret) === idOf(item);

/** Generated Secrets, in a file that only its owner may read. A Secret that is among the manifests is read from there. */
export class SecretFile {
  readonly #path: string;
  readonly #given: Map<string, KubeObject>;
  readonly #kept: Map<string, KubeObject>;

  private constructor(path: string, given: KubeObject[], kept: KubeObject[]) {
    const byKey = (secrets: KubeObject[]): Map<string, KubeObject> =>
      new Map(secrets.map((secret) => [keyOf(secret), secret]));
    this.#path = path;
    this.#given = byKey(given.filter(({ kind }) => kind === 'Secret'));
    this.#kept = byKey(kept);
  }

  static async open(path: string, given: KubeObject[], namespace: string): Promise<SecretFile> {
    if (path === '-' || (existsSync(path) && !statSync(path).isFile()))
      throw new UserError('--secrets-out: name a plain file, because keys are never printed');
    if (!existsSync(path) || statSync(path).size === 0) return new SecretFile(path, given, []);
    const { inputs, resources, errors } = await readManifests([path], namespace, 'generated files');
    stopOnErrors(errors);
    const kept = inputs.map(({ object }) => object);
    const isGenerated = ({ metadata }: KubeObject): boolean => Boolean(metadata.annotations?.[FOR_ANNOTATION]);
    if (resources.length > 0 || kept.length === 0 || !kept.every(isGenerated))
      throw new UserError(
        `--secrets-out: ${path} holds something besides generated Secrets, and would be overwritten: name another file`,
      );
    return new SecretFile(path, given, kept);
  }

  /** To be called before any key is made, since the key could otherwise not be kept. */
  checkWritable(): void {
    writeWhole('--secrets-out', this.#path, undefined, PRIVATE);
  }

  statusOf(item: Item): KeyStatus {
    const text = this.#secretOf(item)?.metadata.annotations?.[KEYS_ANNOTATION] ?? '';
    return (parseJson(text) as KeyStatus | undefined) ?? {};
  }

  /** Takes out the Secrets of an item that is gone, as a cluster would. */
  forget(item: Item): void {
    for (const secret of this.#kept.values()) if (isFor(secret, item)) this.#remove(keyOf(secret));
  }

  /** `gone`: the ids of removed items, whose Secrets count as removed with them. */
  secretsOf(item: Item, gone: Set<string>): ConnectionSecrets {
    const { namespace } = item.metadata;
    return {
      read: (name) => {
        const found = this.find(objectKey(namespace, name));
        const secret = found && gone.has(ownerIdOf(found)) ? undefined : found;
        return Promise.resolve(
          secret && {
            // A Secret that does not name this item may come from a cluster, or from a renamed resource. The engine looks
            // at whose key it holds.
            owner: isFor(secret, item) ? 'us' : 'nobody',
            data: recode(secret.data ?? {}, 'base64', 'utf8'),
            metadata: metadataFromSpec(secret.metadata),
          },
        );
      },
      write: (name, values, fromSpec = {}) => {
        const { labels, annotations: others } = withMetadataFromSpec(this.#secretOf(item)?.metadata ?? {}, fromSpec);
        const annotations: Record<string, string> = { ...others, [FOR_ANNOTATION]: labelOf(item) };
        delete annotations[KEYS_ANNOTATION];
        const metadata = defined({ name, namespace, labels, annotations });
        return Promise.resolve(this.#save({ ...secretOf(namespace, name, values), metadata }));
      },
      remove: (name) => {
        const secret = this.find(objectKey(namespace, name));
        return Promise.resolve(secret && isFor(secret, item) ? this.#remove(keyOf(secret)) : undefined);
      },
    };
  }

  find(key: string): KubeObject | undefined {
    return this.#kept.get(key) ?? this.#given.get(key);
  }

  #secretOf(item: Item): KubeObject | undefined {
    const name = descriptorOf(item).writesSecret?.(item);
    const secret = name === undefined ? undefined : this.find(objectKey(item.metadata.namespace, name));
    return secret && isFor(secret, item) ? secret : undefined;
  }

  #save(secret: KubeObject): void {
    this.#write(new Map(this.#kept).set(keyOf(secret), secret));
    this.#kept.set(keyOf(secret), secret);
  }

  #remove(key: string): void {
    this.#given.delete(key);
    if (this.#kept.delete(key)) this.#write(this.#kept);
  }

  #write(all: Map<string, KubeObject>): void {
    const secrets = [...all.keys()].sort().map((key) => all.get(key));
    writeWhole('--secrets-out', this.#path, secrets.length > 0 ? toYaml(...secrets) : '', PRIVATE);
  }
}
