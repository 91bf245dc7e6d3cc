import { Option } from 'commander';
import {
  age,
  bandwidth,
  bucketName,
  clusterId,
  choice,
  dnsName,
  duration,
  flag,
  names,
  repeated,
  someOf,
  toggle,
  url,
  wholeNumber,
} from '../flags.ts';
import { LOSSES } from '../../migration/losses.ts';
import { VERSION } from '../../offline/version.ts';
import {
  platform,
  cluster,
  fileNamespace,
  clusterIdFlag,
  requestTimeout,
  storage,
  caFile,
  adminEndpoint,
  textOrJson,
  withoutCluster,
} from '../options.ts';

import type { CommandDefinition } from './definition.ts';
import { BACKENDS } from '../../schemas/kinds/object-store/object-store.ts';

const liveNamespace = (): Option => flag('-n, --namespace <name>', "the namespace (default: the context's)", dnsName);

/** The commands that people and pipelines run. */
export const toolCommands = (): CommandDefinition[] => [
  {
    usage: 'crds',
    summary: 'print the CustomResourceDefinitions',
    example: 'tenantry crds | kubectl apply --server-side -f -',
    options: [
      new Option(
        '--object-bucket-claims',
        'also print the CRD of ObjectBucketClaim, for a cluster without Rook or NooBaa',
      ),
    ],
    load: () => import('../commands/crds.ts'),
  },
  {
    usage: 'validate <file...>',
    summary: 'check manifests, without a cluster or a server',
    example: 'tenantry validate storage/',
    options: [fileNamespace()],
    load: () => import('../commands/validate.ts'),
  },
  {
    usage: 'render <file...>',
    summary: 'print the Kubernetes resources that each Tenant becomes',
    example: 'tenantry render tenant.yaml -o json',
    options: [choice('-o, --output <format>', 'the format', ['yaml', 'json'], 'yaml'), fileNamespace(), ...platform()],
    load: () => import('../commands/render.ts'),
  },
  {
    usage: 'plan [file...]',
    summary: 'show what apply would change with the same flags, and change nothing; exits 2 if there are changes',
    example: 'sops -d secrets.yaml | tenantry plan tenant.yaml - -o markdown',
    options: [
      choice('-o, --output <format>', 'the format', ['text', 'json', 'markdown'], 'text'),
      new Option(
        '--from <old>',
        'show what the worker will do when the files replace this earlier file or folder; repeatable',
      ).argParser(repeated),
      new Option(
        '--cluster',
        "show what the worker will do, from the cluster's resources and Secrets; with no file, plan all of those",
      ),
      ...withoutCluster(),
      adminEndpoint(),
      ...cluster(),
      ...platform(),
    ],
    load: () => import('../commands/plan.ts'),
  },
  {
    usage: 'apply <file...>',
    summary:
      'make a server match the files, without a cluster; an entry that is removed loses its access and keeps its data',
    example: 'kustomize build storage/ | tenantry apply - --timeout 5m',
    options: [
      flag('--timeout <duration>', 'how long to retry transient failures', duration, '2m'),
      toggle('-y, --yes', 'in a terminal, do not ask before a risky change'),
      flag(
        '--takeover-after <duration>',
        'if this run dies, how long the next run waits before it takes over',
        duration,
        '30s',
      ),
      ...withoutCluster(),
    ],
    load: () => import('../commands/apply.ts'),
  },
  {
    usage: 'import',
    summary: 'print a live server as a Tenant',
    example:
      'AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... tenantry import --backend minio --endpoint https://s3.example.com',
    options: [
      choice('--backend <name>', 'the kind of server', BACKENDS).makeOptionMandatory(),
      flag('--endpoint <url>', 'its S3 endpoint', url).makeOptionMandatory(),
      flag('--admin-endpoint <url>', "Garage's admin API, which takes GARAGE_ADMIN_TOKEN", url),
      flag('--iam-endpoint <url>', 'for s3, the IAM API', url),
      new Option('--host-style', "for s3, put a bucket's name in the host"),
      flag('--region <name>', 'the region to sign requests for'),
      flag('--tenant <name>', 'the name to give the Tenant', dnsName, 'imported'),
      flag('-n, --namespace <name>', 'the namespace to give the Tenant', dnsName),
      new Option(
        '--secrets-out <file>',
        'write the secret keys that the server reveals to this file, with mode 600, and refer to them in the Tenant',
      ),
      caFile(),
      ...storage(),
    ],
    load: () => import('../commands/import.ts'),
  },
  {
    usage: 'audit [file...]',
    summary: 'show what is on a server and not declared, and what is risky; exits 2 if there are findings',
    example: 'tenantry audit --cluster --accept accepted.yaml -o markdown',
    options: [
      choice('-o, --output <format>', 'the format', ['text', 'json', 'markdown'], 'text'),
      new Option('--cluster', 'read the resources and Secrets from the cluster, in place of files'),
      new Option('--store <namespace/name>', 'audit only the server of this store'),
      new Option(
        '--bucket <name>',
        'in place of findings, show who can reach this bucket on the server, and through which policy or key',
      ).argParser(bucketName),
      new Option('--accept <file>', 'a list of findings to accept, such as the output of -o json'),
      flag('--max-key-age <age>', 'report keys that are older than this', age, '90d'),
      fileNamespace(),
      flag('--endpoint <url>', 'reach the server here, such as through a port-forward', url),
      adminEndpoint(),
      caFile(),
      flag(
        '--cluster-id <id>',
        'the id of the cluster that the resources are in (default: the one cluster that uses the server)',
        clusterId,
      ),
      ...storage(),
      ...cluster(),
    ],
    load: () => import('../commands/audit.ts'),
  },
  {
    usage: 'migrate',
    summary: "copy one server's configuration, keys and objects to another, and prove that they arrived",
    example: 'tenantry migrate --from minio.yaml --to garage.yaml --out garage/ --dry-run',
    options: [
      new Option(
        '--from <file>',
        'a file with the ObjectStore to copy from, and its root Secret; that server is only read',
      ).makeOptionMandatory(),
      new Option('--to <file>', 'a file with the ObjectStore to copy to, and its root Secret').makeOptionMandatory(),
      new Option(
        '--out <folder>',
        "the folder for the destination's manifests and Secrets; use the same one for every run",
      ).makeOptionMandatory(),
      new Option('--dry-run', 'only report; exits 2 if there is something to set up or copy'),
      new Option(
        '--final',
        "the last run, once the apps have stopped writing: also delete the copies of deleted objects, and set each bucket's owner mark",
      ),
      new Option(
        '--accept-loss <what,...>',
        `go on though these cannot be copied: ${Object.keys(LOSSES).join(', ')}`,
      ).argParser(someOf(Object.keys(LOSSES))),
      flag('--buckets <names>', 'only these buckets, with commas between (default: all)', names),
      flag('--bwlimit <rate>', 'the most bytes a second, such as 50M', bandwidth),
      flag('--transfers <count>', 'the most objects that are copied at once', wholeNumber(1, 256), '16'),
      toggle('--read-all', "compare every object's bytes, and trust no checksum"),
      toggle('--read-tags', 'every run does that').hideHelp(),
      toggle('--follow-deletions', 'delete the copies of what the source has deleted, without waiting for --final'),
      new Option(
        '--job <pods>',
        'copy no objects here, and print a Kubernetes Job that copies them with this many pods',
      ).argParser(wholeNumber(1, 1000)),
      flag(
        '--job-image <image>',
        "the image of this version of Tenantry, for the Job's pods",
        undefined,
        `tenantry:${VERSION}`,
      ),
      new Option('--job-plan <file>', "what a Job's pod is to copy").hideHelp(),
      flag(
        '--timeout <duration>',
        'how long to retry setting up the destination; with --final, also how long to wait for each server to count its objects',
        duration,
        '2m',
      ),
      fileNamespace(),
      ...storage(),
      new Option(
        '--kubeconfig <file>',
        'with --dry-run, list the resources in this cluster that the destination would refuse',
      ),
      flag('--context <name>', 'like --kubeconfig, for the cluster of this context'),
    ],
    load: () => import('../commands/migrate.ts'),
  },
  {
    usage: 'status [tenant]',
    summary: 'show every resource as a tree, with each cause of trouble and its fix',
    example: 'tenantry status prod -n storage --watch',
    options: [
      liveNamespace(),
      toggle('-A, --all-namespaces', 'look in every namespace'),
      toggle('--usage', 'in place of the tree, show the size of each bucket and tier, with totals for each team'),
      flag('--endpoint <url>', 'with --usage, reach the server here, such as through a port-forward', url),
      choice('-o, --output <format>', 'the format; csv is for --usage', ['text', 'json', 'csv'], 'text'),
      toggle('--check', 'exit 1 unless every resource is Ready; with --watch, wait until they all are'),
      toggle('-w, --watch', 'print again after each change'),
      ...cluster(),
    ],
    load: () => import('../commands/status.ts'),
  },
  {
    usage: 'stores',
    summary: 'show the stores that a namespace may use, with their features, tiers and limits, and its usage',
    example: 'tenantry stores -n team1',
    options: [liveNamespace(), textOrJson(), ...cluster()],
    load: () => import('../commands/stores.ts'),
  },
  {
    usage: 'handover <what> <from> <to>',
    summary: 'give the data and keys of a Tenant, store, Bucket resource or cluster id to one with another name',
    example: 'tenantry handover tenant prod main -n storage --yes',
    options: [
      new Option('--yes', 'make the changes; without it, they are only shown'),
      flag(
        '-n, --namespace <name>',
        "the namespace of <from> and <to>, unless they are written as namespace/name (default: the context's)",
        dnsName,
      ),
      new Option('--store <namespace/name>', "for a cluster id, hand over only this store's buckets"),
      flag('--endpoint <url>', 'reach the server here, such as through a port-forward', url),
      adminEndpoint(),
      caFile(),
      clusterIdFlag(),
      flag('--timeout <duration>', 'how long the worker may take to pause', duration, '2m'),
      requestTimeout(),
      ...cluster(),
    ],
    load: () => import('../commands/handover.ts'),
  },
];
