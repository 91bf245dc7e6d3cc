import { existsSync, statSync } from 'node:fs';
import type { ConnectionSecrets } from '../../engine/reconciler.ts';
import { descriptorOf, type Item } from '../../schemas/items/all.ts';
import { defined, parseJson } from '../../schemas/json.ts';
import type { KeyStatus } from '../../schemas/keys.ts';
import { GROUP, keyOf, objectKey, recode, type KubeObject } from '../../schemas/resource.ts';
import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { toYaml } from '../output/yaml.ts';
import { UserError } from '../user-error.ts';
import { metadataFromSpec, withMetadataFromSpec } from '../../schemas/secret-metadata.ts';
import { PRIVATE, writeWhole } from '../output/files.ts';

// Stored formats. Without a cluster, the Secret itself says whose it is and how old its keys are.
const FOR_ANNOTATION = `${GROUP}/for`;
const KEYS_ANNOTATION = `${GROUP}/keys`;

const labelOf = ({ kind, metadata }: Item): string => `${kind}/${metadata.name}`;

/** Generated Secrets, in a file that only its owner may read. One that is among the manifests is read from there. */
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
    const { inputs, resources, errors } = await readManifests([path], namespace, 'anything');
    stopOnErrors(errors);
    const kept = inputs.map(({ object }) => object);
    if (
      resources.length > 0 ||
      kept.length === 0 ||
      kept.some(({ metadata }) => !metadata.annotations?.[FOR_ANNOTATION])
    )
      throw new UserError(
        `--secrets-out: ${path} holds something besides generated Secrets, and would be overwritten: name another file`,
      );
    return new SecretFile(path, given, kept);
  }

  /** Before any key is made that could then not be kept. */
  checkWritable(): void {
    writeWhole('--secrets-out', this.#path, undefined, PRIVATE);
  }

  statusOf(item: Item): KeyStatus {
    return (
      (parseJson(this.#secretOf(item)?.metadata.annotations?.[KEYS_ANNOTATION] ?? '') as KeyStatus | undefined) ?? {}
    );
  }

  remember(item: Item): void {
    const { keys, issuing, rotatedFor }: KeyStatus = item.status ?? {};
    const [secret, text] = [this.#secretOf(item), JSON.stringify({ keys, issuing, rotatedFor })];
    const annotations = secret?.metadata.annotations;
    if (!secret || annotations?.[KEYS_ANNOTATION] === text) return;
    this.#save({
      ...secret,
      metadata: { ...secret.metadata, annotations: { ...annotations, [KEYS_ANNOTATION]: text } },
    });
  }

  secretsOf(item: Item): ConnectionSecrets {
    const { namespace } = item.metadata;
    return {
      read: (name) => {
        const secret = this.find(objectKey(namespace, name));
        const owner = secret?.metadata.annotations?.[FOR_ANNOTATION] === labelOf(item) ? 'us' : 'other';
        return Promise.resolve(
          secret && {
            owner,
            data: recode(secret.data ?? {}, 'base64', 'utf8'),
            metadata: metadataFromSpec(secret.metadata),
          },
        );
      },
      write: (name, values, fromSpec = {}) => {
        const { labels, annotations: others } = withMetadataFromSpec(this.#secretOf(item)?.metadata ?? {}, fromSpec);
        const annotations = { ...others, [FOR_ANNOTATION]: labelOf(item) };
        const data = recode(values, 'utf8', 'base64');
        return Promise.resolve(
          this.#save({
            apiVersion: 'v1',
            kind: 'Secret',
            metadata: defined({ name, namespace, labels, annotations }),
            data,
          }),
        );
      },
      remove: () => Promise.resolve(),
    };
  }

  find(key: string): KubeObject | undefined {
    return this.#kept.get(key) ?? this.#given.get(key);
  }

  #secretOf(item: Item): KubeObject | undefined {
    const name = descriptorOf(item).writesSecret?.(item);
    const secret = name === undefined ? undefined : this.find(objectKey(item.metadata.namespace, name));
    return secret?.metadata.annotations?.[FOR_ANNOTATION] === labelOf(item) ? secret : undefined;
  }

  #save(secret: KubeObject): void {
    const all = new Map(this.#kept).set(keyOf(secret), secret);
    writeWhole('--secrets-out', this.#path, toYaml(...[...all.keys()].sort().map((key) => all.get(key))), PRIVATE);
    this.#kept.set(keyOf(secret), secret);
  }
}
