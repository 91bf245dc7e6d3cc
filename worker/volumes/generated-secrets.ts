import { randomBytes } from 'node:crypto';
import { permanent } from '../../failures/failure.ts';
import { GENERATED_KEYS, generatedSecretName, type GeneratedSecret } from '../../schemas/tenant/generated-secrets.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { MANAGED_BY_US, type KubeObject } from '../../schemas/resource.ts';
import { SERVER_LABEL } from '../../schemas/tenant/server-labels.ts';
import type { Services } from '../controllers/services.ts';
import { CORE } from '../../kube/api.ts';
import { type KubeClient, saving } from '../../kube/client.ts';
import { againstPruning } from '../../schemas/pruning.ts';

function contentsOf(secret: GeneratedSecret): Record<string, string> {
  // Many clients take an access key of 20 characters at most.
  const bytesFor = (key: string): number => (key === 'accesskey' ? 10 : 20);
  return Object.fromEntries(GENERATED_KEYS[secret].map((key) => [key, randomBytes(bytesFor(key)).toString('hex')]));
}

/** A StatefulSet takes a claim by its name, whatever its labels. No cache is trusted with this. */
async function findClaim(client: KubeClient, { metadata }: ObjectStore, pools: string[]): Promise<string | undefined> {
  const isOfServers = ({ metadata: { name, labels } }: KubeObject): boolean => {
    const set = /^vol-\d+-(.+)-\d+$/.exec(name)?.[1];
    return labels?.[SERVER_LABEL] === metadata.name || pools.some((pool) => set === `${metadata.name}-${pool}`);
  };
  const options = { namespace: metadata.namespace, metadataOnly: true, pageSize: 500 };
  for await (const { items } of client.pages(CORE.PersistentVolumeClaim, options)) {
    const claim = items.find(isOfServers);
    if (claim) return claim.metadata.name;
  }
  return undefined;
}

/** Makes the Secrets that a new Tenant's servers wait for. Nothing owns them, so they stay as long as its volumes do. */
export async function generateSecrets(store: ObjectStore, { client, events }: Services): Promise<void> {
  const { secrets = [], pools = [] } = store.spec.servers?.generate ?? {};
  const { namespace, name: tenant } = store.metadata;
  for (const secret of secrets) {
    const name = generatedSecretName(tenant, secret);
    if (await client.find(CORE.Secret, namespace, name)) continue;
    const claim = await findClaim(client, store, pools);
    if (claim)
      throw permanent(
        'VolumesExist',
        `Secret ${name} is not generated, because the volume claim ${claim} exists: restore that Secret, or set spec.credsSecret`,
      );
    const labels = { ...MANAGED_BY_US, [SERVER_LABEL]: tenant };
    const metadata = { name, labels, annotations: againstPruning({}) };
    const body = { apiVersion: 'v1', kind: 'Secret', metadata, stringData: contentsOf(secret) };
    await client.request(saving(`create Secret ${name}`, CORE.Secret, namespace, body));
    const message = `generated Secret ${name}: back it up with the volumes`;
    events.record(store, { type: 'Normal', reason: 'BackUpSecrets', message });
  }
}
