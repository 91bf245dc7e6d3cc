import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isItem } from '../../functions/compose/children.ts';
import { nameOf, type Item, byKind, type ItemKind } from '../../schemas/items/all.ts';
import { recode, type KubeObject } from '../../schemas/resource.ts';
import { revisionOf } from '../forecast/revision.ts';
import { readManifests } from '../manifests/manifests.ts';
import { toYaml } from '../output/yaml.ts';
import { UserError } from '../user-error.ts';
import type { Draft } from './identities.ts';
import { isSomeoneElses, writeWhole } from '../output/files.ts';

const [MANIFESTS, SECRETS, KEY_MAP] = ['tenant.yaml', 'secrets.yaml', 'key-map.csv'];
const HEADING = '# Written by tenantry migrate, which writes it again at each run.\n';

/** What an earlier run wrote, and so put on the destination. */
export interface Earlier {
  names: Record<ItemKind, string[]>;
  secrets: Map<string, Record<string, string>>;
}

/** The folder of `--out`. */
export class Folder {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  pathOf(file: string): string {
    return join(this.#path, file);
  }

  async earlier(namespace: string): Promise<Earlier> {
    const files = [MANIFESTS, SECRETS].map((file) => this.pathOf(file)).filter((path) => existsSync(path));
    const foreign = files.find((path) => isSomeoneElses(path, HEADING));
    if (foreign)
      throw new UserError(
        `--out: ${foreign} is not from an earlier run, and would be overwritten: name another folder`,
      );
    const objects = [...revisionOf(await readManifests(files, namespace, 'anything'), {}).values()];
    const items = objects.filter((object) => object.kind !== 'Tenant' && isItem(object)) as Item[];
    return {
      names: byKind((kind) => items.filter((item) => item.kind === kind).map(nameOf)),
      secrets: new Map(
        objects
          .filter(({ data }) => data)
          .map(({ metadata, data = {} }) => [metadata.name, recode(data, 'base64', 'utf8')]),
      ),
    };
  }

  /** The Secrets go first: a new key must be kept before it is made. */
  save(resources: KubeObject[], secrets: KubeObject[], keyMap: Draft['keyMap']): void {
    this.write(SECRETS, HEADING + toYaml(...secrets), 0o600);
    this.write(MANIFESTS, HEADING + toYaml(...resources));
    const quoted = (text: string): string => (/^[\w.-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
    const rows = keyMap.map(({ from, to, secret, isChanged }) =>
      [from, to, secret, isChanged ? 'yes' : 'no'].map(quoted).join(),
    );
    this.write(KEY_MAP, ['old access key,new access key,Secret,changed', ...rows, ''].join('\n'));
  }

  write(file: string, text: string, mode?: number): void {
    writeWhole('--out', this.pathOf(file), text, mode);
  }
}
