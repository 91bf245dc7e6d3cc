import { connect } from '../backends/connect.ts';
import type { Keys } from '../backends/contract/backend.ts';
import type { ServerAddress } from '../backends/contract/server-kind.ts';
import { httpTransport } from '../backends/http/transport.ts';
import { RECONCILERS } from '../engine/kinds/reconcilers.ts';
import { Survey } from '../engine/store/survey.ts';
import { ITEM_KINDS, ITEMS } from '../schemas/kinds/items.ts';
import { API_VERSION, type KubeObject } from '../schemas/resource.ts';
import { defined } from '../schemas/values/json.ts';
import { asResources } from './manifests/as-resources.ts';
import { standingRisks } from './manifests/standing-risks.ts';
import { readCaFile } from './servers.ts';

export type ImportOptions = ServerAddress & {
  tenant: string;
  namespace?: string;
  caFile?: string;
  secretsOut?: string;
  parallelism: number;
  requestTimeout: number;
};

/** The resources that describe a server as it is. There is no store yet, so the root key is given as it is. */
export async function importServer(
  options: ImportOptions,
  keys: Keys,
): Promise<{ resources: KubeObject[]; survey: Survey }> {
  const { tenant: name, namespace, caFile, secretsOut } = options;
  const backend = connect(options, {
    transport: httpTransport(options.requestTimeout, readCaFile(caFile)),
    rootKeys: () => Promise.resolve(keys),
  });
  await backend.check();

  const survey = new Survey(backend, name, options.parallelism, { takesSecrets: secretsOut !== undefined, pins: true });
  const found = await Promise.all(ITEM_KINDS.map((itemKind) => RECONCILERS[itemKind].survey(survey)));
  const lists = Object.fromEntries(
    ITEM_KINDS.flatMap((itemKind, index) => (found[index]?.length ? [[ITEMS[itemKind].list, found[index]]] : [])),
  );
  const { endpoint, adminEndpoint, iamEndpoint, hostStyle, region } = options;
  const address = { backend: options.backend, endpoint, adminEndpoint, iamEndpoint, hostStyle, region };
  const external = defined({ ...address, caSecret: caFile ? { name: `${name}-ca` } : undefined });
  const risks = standingRisks(lists, backend.capabilities);
  const spec = {
    external,
    credsSecret: { name: `${name}-root` },
    ...(risks.length > 0 && { acceptRisks: risks }),
    ...lists,
  };
  const tenant = { apiVersion: API_VERSION, kind: 'Tenant', metadata: defined({ name, namespace }), spec };
  return { resources: asResources(tenant), survey };
}
