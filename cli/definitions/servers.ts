import { dnsName, duration, flag, names, toggle, url, wholeNumber } from '../flags.ts';
import { listener, platform, cluster, clusterIdFlag, requestTimeout, storage, stsNamespace } from '../options.ts';
import { MOST_SHARDS } from '../../schemas/kinds/object-store/shards.ts';

import type { CommandDefinition } from './definition.ts';

/** The commands that run in a cluster. */
export const serverCommands = (): CommandDefinition[] => [
  {
    usage: 'serve',
    summary: 'answer the hooks of Metacontroller',
    example: 'tenantry serve --port 8080',
    options: [
      ...listener('8080'),
      ...platform(),
      flag('--tls-server-certs-dir <folder>', 'serve HTTPS with tls.crt and tls.key from here'),
    ],
    load: () => import('../commands/serve.ts'),
  },
  {
    usage: 'function',
    summary: 'run as a Crossplane composition function',
    example: 'tenantry function --tls-server-certs-dir /tls/server',
    options: [
      ...listener('9443'),
      ...platform(),
      flag('--tls-server-certs-dir <folder>', 'holds tls.crt, tls.key and the ca.crt of clients'),
      toggle('--insecure', 'serve without TLS, for development'),
    ],
    load: () => import('../commands/function.ts'),
  },
  {
    usage: 'worker',
    summary: 'keep storage servers matching the resources in a cluster',
    example: 'tenantry worker --driver --cluster-id prod',
    options: [
      toggle(
        '--driver',
        'also be the host, which turns each Tenant into its store and items, in place of Metacontroller or Crossplane',
      ),
      toggle(
        '--object-bucket-claims',
        'give a Bucket to each ObjectBucketClaim whose class has the provisioner tenantry.dev/bucket',
      ),
      clusterIdFlag(),
      flag('--watch-namespaces <names>', 'only these namespaces, with commas between (default: all)', names),
      flag('--resync <duration>', 'how often each item is checked for drift', duration, '60s'),
      flag('--resync-rate <count>', 'the most resyncs a second, for each store', wholeNumber(1, 100_000), '100'),
      flag('--usage-interval <duration>', "how often the sizes in Buckets' statuses are read", duration, '15m'),
      flag('--retry <duration>', 'the wait after a transient failure', duration, '10s'),
      flag(
        '--takeover-after <duration>',
        'how long another cluster with the same id must be silent before this one takes over',
        duration,
        '2m',
      ),
      flag(
        '--deletion-grace <duration>',
        'how long the deletion of a Tenant or namespace waits for a server that does not answer',
        duration,
        '60s',
      ),
      flag('--shards <count>', 'how many workers share the stores', wholeNumber(1, MOST_SHARDS), '1'),
      flag('--shard <number>', 'which of those workers this is, counted from 0', wholeNumber(0, MOST_SHARDS - 1), '0'),
      flag('--sts-endpoint <url>', 'where pods reach tenantry sts; without it they get no short-lived keys', url),
      stsNamespace(),
      flag('--sts-session <duration>', 'how long a pod keeps a short-lived key', duration, '1h'),
      flag('--sts-ca-file <file>', 'the CA that signed the certificate of tenantry sts'),
      toggle('--leader-elect', 'reconcile only while holding a Lease'),
      flag('--lease-namespace <name>', "where the Lease is (default: the context's namespace)", dnsName),
      flag('--lease-duration <duration>', 'how long a silent leader keeps the Lease', duration, '15s'),
      ...storage(),
      ...platform(),
      ...cluster(),
      ...listener('8081'),
    ],
    load: () => import('../commands/worker.ts'),
  },
  {
    usage: 'sts',
    summary: "give pods short-lived keys for their ServiceAccount's token",
    example: 'tenantry sts --port 8082 --sts-namespace tenantry-sts-keys',
    options: [
      ...listener('8082'),
      stsNamespace().makeOptionMandatory(),
      flag('--watch-namespaces <names>', 'only these namespaces, with commas between (default: all)', names),
      flag(
        '--namespace-rate <count>',
        'the most requests a second from each namespace; a burst may be 40 times as many',
        wholeNumber(1, 100_000),
        '50',
      ),
      flag('--tls-server-certs-dir <folder>', 'serve HTTPS with tls.crt and tls.key from here'),
      flag('--shutdown-delay <duration>', 'how long to go on answering after SIGTERM', duration),
      requestTimeout(),
      ...cluster(),
    ],
    load: () => import('../commands/sts.ts'),
  },
];
