import { Option } from 'commander';
import { choice, clusterId, dnsName, duration, flag, toggle, url, wholeNumber } from './flags.ts';

// The options that several commands share.

export const listener = (port: string): Option[] => [
  flag('--port <port>', 'the port to listen on', wholeNumber(0, 65_535), port),
  flag('--bind-address <address>', 'the address to listen on (default: ::, or 0.0.0.0 without IPv6)'),
  choice('--log-level <level>', 'log messages of this level and above', ['debug', 'info', 'warn', 'error'], 'info'),
];
export const platform = (): Option[] => [
  toggle('--openshift', 'leave user and group ids to the platform, and default hostUsers to false'),
  flag('--cluster-domain <domain>', "the cluster's DNS domain", dnsName, 'cluster.local'),
];
export const cluster = (): Option[] => [
  new Option('--kubeconfig <file>', "the kubeconfig (env: KUBECONFIG; default: ~/.kube/config, or the pod's account)"),
  flag('--context <name>', 'the kubeconfig context'),
];
export const fileNamespace = (): Option =>
  flag('-n, --namespace <name>', 'the namespace for resources in the files that have none', dnsName, 'default');
export const clusterIdFlag = (): Option =>
  flag(
    '--cluster-id <id>',
    "this cluster's name in the owner marks on buckets; without it, a Bucket resource that is made again cannot get its data back",
    clusterId,
  );
export const requestTimeout = (): Option =>
  flag('--request-timeout <duration>', 'the deadline of each call to storage', duration, '15s');
export const storage = (): Option[] => [
  flag(
    '--parallelism <count>',
    'how many buckets, users and other items to work on at once, for each store',
    wholeNumber(1, 256),
    '16',
  ),
  requestTimeout(),
];
export const stsNamespace = (): Option =>
  flag(
    '--sts-namespace <name>',
    'the namespace for the long-lived keys that short-lived keys come from; keep nothing else in it',
    dnsName,
  );
export const textOrJson = (): Option =>
  new Option('-o, --output <format>', 'the format').choices(['text', 'json']).default('text');
export const caFile = (): Option => flag('--ca-file <file>', "the CA that signed the server's certificate");
export const adminEndpoint = (): Option =>
  flag(
    '--admin-endpoint <url>',
    "for a store in a cluster, reach Garage's admin API here, such as through a port-forward",
    url,
  );
export const withoutCluster = (): Option[] => [
  fileNamespace(),
  flag(
    '--endpoint <url>',
    'reach the server here, such as through a port-forward; needed for a Tenant with pools',
    url,
  ),
  caFile(),
  clusterIdFlag(),
  toggle('--rotate', 'resend the unchanged keys of tiers, replicas, event targets and providers; it makes no new key'),
  new Option(
    '--prune',
    'also remove the standalone Buckets, Users and other items that an earlier run applied and these files lack',
  ),
  new Option('--new-record', 'replace a damaged record of earlier runs: adopt what the files name, and remove nothing'),
  flag(
    '--secrets-out <file>',
    'the file that keeps generated Secrets, with mode 600; plan reads it and never writes it',
  ),
  toggle('--replace-keys', 'revoke a generated key whose Secret is missing, and make another'),
  toggle('--prove', 'send a trial object through tiers that are already registered'),
  ...storage(),
];
