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
  serverAddress,
  withoutCluster,
} from '../options.ts';

import type { CommandDefinition } from './definition.ts';

const liveNamespace = (): Option => flag('-n, --namespace <name>', "the namespace (default: the context's)", dnsName);
const textOrJson = (): Option =>
  new Option('-o, --output <format>', 'the format').choices(['text', 'json']).default('text');

/** The commands that people and pipelines run. */
export const toolCommands = (): CommandDefinition[] => [
  {
    usage: 'crds',
    summary: 'print the CustomResourceDefinitions',
    example: 'tenantry crds | kubectl apply --server-side -f -',
    options: [],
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
    summary: 'print the children of each Tenant',
    example: 'tenantry render tenant.yaml -o json',
    options: [choice('-o, --output <format>', 'the format', ['yaml', 'json'], 'yaml'), fileNamespace(), ...platform()],
    load: () => import('../commands/render.ts'),
  },
  {
    usage: 'plan [file...]',
    summary:
      'show what apply would change, or with --from or --cluster what the worker will; exits 0 with no changes, 2 with changes',
    example: 'sops -d secrets.yaml | tenantry plan tenant.yaml - -o markdown',
    options: [
      choice('-o, --output <format>', 'the format', ['text', 'json', 'markdown'], 'text'),
      new Option('--from <old>', 'a file or folder of the revision that this one replaces; repeatable').argParser(
        repeated,
      ),
      new Option('--cluster', 'start from the live resources and Secrets; with no file, plan all of them'),
      ...withoutCluster(),
      adminEndpoint(),
      ...cluster(),
      ...platform(),
    ],
    load: () => import('../commands/plan.ts'),
  },
  {
    usage: 'apply <file...>',
    summary: 'make a server match the files, without a cluster; what leaves the files is undone',
    example: 'kustomize build storage/ | tenantry apply - --timeout 5m',
    options: [
      flag('--timeout <duration>', 'how long to retry transient failures', duration, '2m'),
      toggle('-y, --yes', 'in a terminal, do not ask before a risky change'),
      flag('--takeover-after <duration>', 'how long the next run waits if this one dies', duration, '30s'),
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
      ...serverAddress(),
      flag('--tenant <name>', 'the name to give the Tenant', dnsName, 'imported'),
      flag('-n, --namespace <name>', 'the namespace to give the Tenant', dnsName),
      new Option('--secrets-out <file>', 'also write the keys that the server gives, with mode 600, and refer to them'),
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
      new Option('--cluster', 'in place of files, the live resources, with Secrets from the cluster'),
      new Option('--store <namespace/name>', 'only the server of this store'),
      new Option('--bucket <name>', 'show who can reach this bucket instead, and through what').argParser(bucketName),
      new Option('--accept <file>', 'the findings that are known; the output of -o json will do'),
      flag('--max-key-age <age>', 'a key that is older is a finding', age, '90d'),
      fileNamespace(),
      flag('--endpoint <url>', 'reach the server here, such as through a port-forward', url),
      adminEndpoint(),
      caFile(),
      flag(
        '--cluster-id <id>',
        "the id of the cluster that the resources are in (default: the server's heartbeats)",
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
      new Option('--from <file>', 'the source: a store and its root Secret; never written to').makeOptionMandatory(),
      new Option('--to <file>', 'the destination: a store and its root Secret').makeOptionMandatory(),
      new Option('--out <folder>', "where the destination's manifests and Secrets go").makeOptionMandatory(),
      new Option('--dry-run', 'only report; exits 2 if there is something to set up or copy'),
      new Option('--final', 'the apps have stopped writing: follow deletions, and give buckets their owner marks'),
      new Option('--accept-loss <what,...>', `what may be left behind: ${Object.keys(LOSSES).join(', ')}`).argParser(
        someOf(Object.keys(LOSSES)),
      ),
      flag('--buckets <names>', 'only these, with commas between (default: all)', names),
      flag('--bwlimit <rate>', 'the most bytes a second, such as 50M', bandwidth),
      flag('--transfers <count>', 'the most objects that are copied at once', wholeNumber(1, 256), '16'),
      toggle('--read-all', "compare every object's bytes, and trust no checksum"),
      toggle('--read-tags', 'every run does that').hideHelp(),
      toggle('--follow-deletions', 'delete the copies of what the source has deleted, without waiting for --final'),
      new Option('--job <pods>', 'in place of copying, print a Kubernetes Job that does').argParser(
        wholeNumber(1, 1000),
      ),
      flag(
        '--job-image <image>',
        "the image of this version of Tenantry, for the Job's pods",
        undefined,
        `tenantry:${VERSION}`,
      ),
      new Option('--job-plan <file>', "what a Job's pod is to copy").hideHelp(),
      flag(
        '--timeout <duration>',
        "how long to retry the configuration, and with --final to wait for the source's count",
        duration,
        '2m',
      ),
      fileNamespace(),
      ...storage(),
      new Option('--kubeconfig <file>', "with --dry-run, name the teams' resources that the new store would refuse"),
      flag('--context <name>', 'the same, with this kubeconfig context'),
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
      toggle('--usage', 'show what buckets, namespaces and tiers hold instead, with totals for each team'),
      flag('--endpoint <url>', 'with --usage, reach the server here, such as through a port-forward', url),
      choice('-o, --output <format>', 'the format; csv is for --usage', ['text', 'json', 'csv'], 'text'),
      toggle('--check', 'exit 1 unless all is Ready; with --watch, wait until it is'),
      toggle('-w, --watch', 'print again after each change'),
      ...cluster(),
    ],
    load: () => import('../commands/status.ts'),
  },
  {
    usage: 'stores',
    summary: 'show the stores that are shared with a namespace: their features, tiers and limits, and what it has used',
    example: 'tenantry stores -n team1',
    options: [liveNamespace(), textOrJson(), ...cluster()],
    load: () => import('../commands/stores.ts'),
  },
  {
    usage: 'handover <what> <from> <to>',
    summary: 'give what a tenant, store, bucket or cluster id has to another; only shows it, without --yes',
    example: 'tenantry handover tenant prod main -n storage --yes',
    options: [
      new Option('--yes', 'do it'),
      flag('-n, --namespace <name>', "of names that are not namespace/name (default: the context's)", dnsName),
      new Option('--store <namespace/name>', 'for a cluster id, only the buckets of this store'),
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
