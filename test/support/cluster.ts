import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { newCa } from './certificates.ts';
import { Kube } from './programs/kube.ts';
import { freePort } from './ports.ts';
import { answers, Daemon, eventually, run, tempDir, tempFile } from './processes.ts';
import { tool } from './tools.ts';

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', userGroups: ['system:serviceaccounts'], verbs: ['create', 'update', 'patch', 'delete'] },
  ],
};

async function startEtcd() {
  const [client, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const args = [
    ...['--data-dir', tempDir(), '--listen-client-urls', client, '--advertise-client-urls', client],
    ...['--listen-peer-urls', peer, '--initial-advertise-peer-urls', peer, '--initial-cluster', `default=${peer}`],
    '--unsafe-no-fsync',
  ];
  return Object.assign(await new Daemon(tool('etcd'), args, {}, answers(`${client}/health`)).start(), { url: client });
}

/** etcd and a dual-stack kube-apiserver on loopback. No pod runs. */
export async function startCluster() {
  const [etcd, port, token, ca] = [await startEtcd(), await freePort(), randomUUID(), newCa()];
  const serving = ca.issue('127.0.0.1');
  const signingKey = tempFile(
    'sa.key',
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
  );
  const auditLog = join(tempDir(), 'audit.log');
  const url = `https://127.0.0.1:${port}`;
  const kube = new Kube(url, ca.pem, token);
  const flags = {
    'etcd-servers': etcd.url,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': join(serving.dir, 'tls.crt'),
    'tls-private-key-file': join(serving.dir, 'tls.key'),
    'token-auth-file': tempFile('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'enable-admission-plugins': 'OwnerReferencesPermissionEnforcement',
    'service-account-issuer': url,
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'service-cluster-ip-range': '10.96.0.0/16,fd00:96::/112',
    'audit-policy-file': tempFile('audit.json', JSON.stringify(AUDIT_POLICY)),
    'audit-log-path': auditLog,
    'audit-log-maxsize': 10_000,
  };
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const apiserver = await new Daemon(tool('kube-apiserver'), args, { GOGC: 400, GOMEMLIMIT: '9GiB' }, () =>
    kube.request('GET', '/readyz'),
  ).start();

  const kubeconfigFor = (userToken, server = url) =>
    tempFile(
      'kubeconfig',
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(serving.dir, 'ca.crt') } }],
        users: [{ name: 'test', user: { token: userToken } }],
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
        'current-context': 'test',
      }),
    );
  const kubeconfig = kubeconfigFor(token);
  const cache = tempDir();
  const cluster = {
    ...{ kube, apiserver, etcd, url, ca, kubeconfig, signingKey },
    kubectl: (kubectlArgs, input) =>
      run(tool('kubectl'), ['--cache-dir', cache, ...kubectlArgs], { input, env: { KUBECONFIG: kubeconfig } }),

    async kubeconfigOf(namespace, serviceAccount, server) {
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`;
      return kubeconfigFor(
        (await kube.request('POST', path, { spec: { expirationSeconds: 86_400 } })).status.token,
        server,
      );
    },

    /** For `writes`, to leave out what came before. */
    auditMark: () => statSync(auditLog).size,

    /** Every write that a ServiceAccount has asked for, whether or not it changed anything. */
    writes(namespace, mark = 0) {
      const entries = readFileSync(auditLog)
        .subarray(mark)
        .toString()
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
      return entries
        .filter(({ objectRef }) => objectRef && (!namespace || objectRef.namespace === namespace))
        .map(
          ({ user, verb, objectRef: { resource, subresource, name } }) =>
            `${user.username.split(':').at(-1)} ${verb} ${resource}${subresource ? `/${subresource}` : ''} ${name}`,
        );
    },

    /** Start it after the CRDs exist: it looks for new kinds only twice a minute. */
    async startControllers() {
      const names = 'garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller';
      const controllerArgs = [
        `--kubeconfig=${kubeconfig}`,
        `--controllers=${names}`,
        '--leader-elect=false',
        '--secure-port=0',
        '--kube-api-qps=500',
        '--kube-api-burst=500',
      ];
      await new Daemon(tool('kube-controller-manager'), controllerArgs, {}, () => true).start();
    },
  };
  await eventually(() => kube.request('GET', '/api/v1/namespaces/default'));
  return cluster;
}
