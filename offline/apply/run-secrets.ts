import { Inputs } from '../../engine/loop/inputs.ts';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';
import { keyedDigest } from '../../schemas/values/digest.ts';
import { RehearsedSecrets } from '../rehearsal/secrets.ts';
import type { InputKind } from '../../schemas/inputs.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { stableJson } from '../../schemas/values/json.ts';
import { idOf, objectKey, secretOf, type KubeObject } from '../../schemas/resource.ts';
import { awaitSecret, standInSecret, writersOf } from '../generated-secrets.ts';
import type { SecretFile } from './secret-file.ts';

/**
 * Gives an input a resourceVersion, as a cluster would. It is the same for as long as the values are, and is no clue to
 * them.
 */
function withVersion(input: KubeObject, salt: string): KubeObject {
  const resourceVersion = keyedDigest(salt, stableJson(input.data ?? {})).slice(0, 32);
  return { ...input, metadata: { ...input.metadata, uid: 'file', resourceVersion } };
}

/** The Secrets and ConfigMaps of one run: those in the files, and those that its items write. */
export class RunSecrets {
  readonly #given: Map<string, KubeObject>;
  readonly #file: SecretFile | undefined;
  readonly #rehearsed: RehearsedSecrets | undefined;
  /** By the key of a generated Secret, the item that has yet to be applied for it. */
  readonly #writers: Map<string, Item>;
  /** The ids of the items that this run has removed. */
  readonly #gone = new Set<string>();

  /** `given`: by id. `rehearses`: writes are kept in memory. */
  constructor(given: Map<string, KubeObject>, file: SecretFile | undefined, items: Item[], rehearses: boolean) {
    this.#given = given;
    this.#file = file;
    this.#writers = writersOf(file ? items : []);
    this.#rehearsed = rehearses
      ? new RehearsedSecrets(async (item, name) => file?.secretsOf(item as Item, this.#gone).read(name))
      : undefined;
  }

  of(item: Item): ConnectionSecrets | undefined {
    return this.#file && (this.#rehearsed?.of(item) ?? this.#file.secretsOf(item, this.#gone));
  }

  /** `salt`: that of the record which their versions go into. */
  inputsIn(namespace: string | undefined, salt?: string): Inputs {
    const find = (kind: InputKind, name: string): KubeObject | undefined => {
      const generated = kind === 'Secret' ? this.#generated(namespace, name) : undefined;
      const input = generated ?? this.#given.get(`${kind} ${objectKey(namespace, name)}`);
      return input && salt !== undefined ? withVersion(input, salt) : input;
    };
    return new Inputs((kind, name) => Promise.resolve().then(() => find(kind, name)), salt);
  }

  /** Lets the items that wait for this item's Secret go on. */
  finished(item: Item): void {
    for (const key of this.#rehearsed ? [] : writersOf([item]).keys()) this.#writers.delete(key);
  }

  removed(item: Item): void {
    this.#gone.add(idOf(item));
    if (!this.#rehearsed) this.#file?.forget(item);
  }

  #generated(namespace: string | undefined, name: string): KubeObject | undefined {
    const key = objectKey(namespace, name);
    const [kept, writer] = [this.#file?.find(key), this.#writers.get(key)];
    const pretended = kept && this.#rehearsed?.writtenTo(key);
    if (kept) return pretended ? secretOf(namespace, name, pretended) : kept;
    return writer && (this.#rehearsed ? standInSecret : awaitSecret)(name, writer);
  }
}
