import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { readManifests, stopOnErrors } from '../../offline/manifests/manifests.ts';
import { childrenOf } from '../../offline/targets.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { generableSecrets } from '../../functions/compose/servers/generated-secrets.ts';

type Options = ComposeOptions & { output: 'yaml' | 'json'; namespace: string };

export async function run({ output, namespace, ...options }: Options, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, namespace);
  stopOnErrors(manifests.errors);
  const tenants = manifests.resources.map(({ object }) => object).filter(({ kind }) => kind === 'Tenant') as Tenant[];
  if (tenants.length === 0) throw new UserError('the files hold no Tenant, and only Tenants have children');
  const children = tenants.flatMap((tenant) => childrenOf(tenant, manifests, options));
  for (const tenant of tenants.filter((one) => generableSecrets(one).length > 1))
    console.error(
      `Tenant ${tenant.metadata.name}: its servers name Secrets that a worker generates, which are not shown`,
    );
  process.stdout.write(output === 'json' ? `${JSON.stringify(children, null, 2)}\n` : toYaml(...children));
}
