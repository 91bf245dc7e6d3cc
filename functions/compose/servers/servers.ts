import { contains, defined } from '../../../schemas/json.ts';
import type { ObjectStoreSpec } from '../../../schemas/object-store.ts';
import type { KubeObject } from '../../../schemas/resource.ts';
import { verdict, type Verdict } from '../../../schemas/status.ts';
import type { Tenant } from '../../../schemas/tenant.ts';
import { child, keep } from '../children.ts';
import type { ComposeOptions, Lookup } from '../observed.ts';
import type { Report } from '../report.ts';
import { certificates } from './certificates.ts';
import { Layout, S3_PORT } from './layout.ts';
import { podSecretsOf, restartDigest, whatIsMissing } from './pod-secrets.ts';
import { services } from './services.ts';
import { statefulSet, type StatefulSet } from './stateful-set.ts';
import { tlsSettings } from './tls-settings.ts';
import { planTls, type TlsPlan } from './tls.ts';

export interface Servers {
  children: KubeObject[];
  /** How the worker reaches them, or why it cannot. */
  access: ObjectStoreSpec | Verdict;
}

function accessTo(layout: Layout, tls: TlsPlan | undefined): Servers['access'] {
  const { credsSecret } = layout.tenant.spec;
  if (!credsSecret)
    return verdict(
      'Failed',
      'NoRootCredentials',
      'nothing can be provisioned without a root key: set spec.credsSecret',
    );
  if (tls?.demandsClientCertificates) {
    return verdict(
      'Failed',
      'ClientCertificateRequired',
      'the worker has no client certificate: remove clientCaSecretRef from spec.tls',
    );
  }
  const endpoint = `${tls ? `https://${tls.host}` : `http://${layout.host('io')}`}:${S3_PORT}`;
  return defined({ backend: 'rustfs', endpoint, caSecret: tls?.ca, credsSecret });
}

/** Only the parts of a pod that the API server does not rewrite, and that a rollout usually changes. */
function rolloutOf({ spec }: KubeObject): unknown {
  const { metadata, spec: pod } = (
    spec as { template: { metadata?: unknown; spec: { containers: { name: string; image?: string }[] } } }
  ).template;
  return { metadata, image: pod.containers.find(({ name }) => name === 'rustfs')?.image };
}

function poolState(servers: number, desired: KubeObject, set: StatefulSet | undefined): Verdict {
  const { observedGeneration, readyReplicas = 0, updatedReplicas = 0 } = set?.status ?? {};
  const current = set && observedGeneration === set.metadata.generation && contains(rolloutOf(set), rolloutOf(desired));
  if (readyReplicas < servers)
    return verdict('Pending', 'ServersNotReady', `${readyReplicas} of ${servers} servers are ready`);
  if (!current || updatedReplicas < servers) return verdict('Pending', 'ServersNotReady', 'a change is rolling out');
  return verdict('Ready', 'Reconciled', '');
}

/** The workload of a Tenant with pools. */
export function composeServers(
  tenant: Tenant,
  existing: Lookup,
  related: Lookup,
  options: ComposeOptions,
  report: Report,
): Servers {
  const layout = new Layout(tenant, options);
  const settings = tlsSettings(tenant.spec);
  const tls = settings && planTls(layout, settings, related);
  const wanted = certificates(layout, settings);
  const secrets = podSecretsOf(tenant.spec);

  const lacksCertManager = wanted.length > 0 && options.certManager === false;
  const obstacle = lacksCertManager
    ? verdict(
        'Failed',
        'CertManagerMissing',
        'spec.tls: manageCertificate needs cert-manager: install it, or supply the Secret yourself',
      )
    : (secrets.map((secret) => whatIsMissing(secret, related)).find(Boolean) ?? tls?.problem);
  if (obstacle) report.add('servers', obstacle);

  const { spec: _none, ...account } = child(tenant, 'ServiceAccount', layout.name('sa'), undefined, layout.labels());
  const children: KubeObject[] = [
    ...(tenant.spec.serviceAccountName ? [] : [Object.assign(account, { automountServiceAccountToken: false })]),
    ...services(layout, tls !== undefined),
    ...(lacksCertManager ? [] : wanted),
  ];

  const pod = { openshift: options.openshift ?? false, tls, restartDigest: restartDigest(secrets, related) };
  const running = existing.ofKind('StatefulSet').length > 0;
  report.pools = [];
  for (const pool of layout.pools) {
    const name = layout.name(pool.name);
    const observed = existing.get('StatefulSet', name) as StatefulSet | undefined;
    const desired = statefulSet(layout, pool, pod);
    // Running servers are never rolled onto a Secret that is missing or wrong.
    children.push(...(obstacle && running ? keep(observed ? [observed] : []) : [desired]));
    const budget = { maxUnavailable: 1, selector: { matchLabels: layout.selector(pool) } };
    children.push(child(tenant, 'PodDisruptionBudget', name, budget, layout.labels(pool)));
    report.pools.push({ name: pool.name, servers: pool.servers, readyServers: observed?.status?.readyReplicas ?? 0 });
    if (!obstacle) report.add(`pool ${pool.name}`, poolState(pool.servers, desired, observed));
  }
  return { children, access: accessTo(layout, tls) };
}
