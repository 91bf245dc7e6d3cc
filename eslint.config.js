import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import { importX } from 'eslint-plugin-import-x';
import tseslint from 'typescript-eslint';

const foundation = ['schemas', 'failures', 'concurrency', 's3-documents'];
const toBackends = [...foundation, 'access', 'backends'];
const toEngine = [...toBackends, 'engine'];
const toOffline = [...toEngine, 'text', 'functions', 'kube', 'offline'];
const source = [...toOffline, 'objects', 'migration', 'tiers', 'audit', 'handover', 'worker', 'sts', 'cli'];

/** Lets `files` import only the named top folders. */
function mayImport(files, allowed, more = []) {
  const barred = [...source, 'test', 'examples', 'scripts'].filter((folder) => !allowed.includes(folder));
  const direction = {
    regex: `^(\\.\\./)+(${barred.join('|')})/`,
    message: `This folder may import only: ${allowed.join(', ')}.`,
  };
  return { files: [files], rules: { 'no-restricted-imports': ['error', { patterns: [direction, ...more] }] } };
}

const barring = (regex, message) => ({ regex, message });
const noServer = barring(
  '^(\\.\\./)+(garage|minio|rustfs|plain-s3)/',
  'No backend, and nothing that backends share, may import another.',
);
const noAdminApi = barring('^(\\.\\./)+admin-api/', 'This knows nothing of the MinIO-style admin API.');
const anyServer = barring(
  'backends/(garage|minio|rustfs|plain-s3|admin-api|s3)/',
  'Use what backends/contract/ declares.',
);
const anyKind = barring(
  'kinds/(?!object-store/|store-offer/)[^/]+/',
  'Generic code names no kind: use its descriptor or reconciler.',
);
const noKubernetes = barring('^@kubernetes/', 'Only kube/ talks to Kubernetes.');
const onlyTheCache = barring('/kube/(?!cache\\.ts)', 'The engine reads caches, and its host makes the calls.');
const aboveBackends = [anyServer, noKubernetes];

const noInputOutput = {
  regex: '^(node:(?!(crypto|util)$)|undici|fastify|@kubernetes/|@grpc/)',
  message: 'compose() is pure: no I/O.',
};

export default defineConfig(
  { ignores: ['dist', '.tools'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
  {
    files: source.map((folder) => `${folder}/**/*.ts`),
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: { 'import-x/extensions': ['.ts'] },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      'max-lines': ['error', 300],
      complexity: ['error', { max: 20, variant: 'modified' }],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
    },
  },
  mayImport('schemas/**', ['schemas']),
  mayImport('functions/**', ['schemas', 'functions']),
  mayImport('functions/compose/**', ['schemas', 'functions'], [noInputOutput, anyKind]),
  mayImport('functions/claims/**', ['schemas', 'functions'], [noInputOutput]),
  mayImport('concurrency/**', ['concurrency']),
  mayImport('failures/**', ['schemas', 'failures']),
  mayImport('s3-documents/**', ['schemas', 'failures', 's3-documents']),
  mayImport('text/**', ['failures', 'text']),
  mayImport('backends/**', toBackends, [noServer]),
  mayImport('backends/{contract,http,s3,garage,plain-s3}/**', toBackends, [noServer, noAdminApi]),
  mayImport('access/**', toBackends, aboveBackends),
  mayImport('kube/**', [...foundation, 'backends', 'kube'], [anyServer]),
  mayImport('objects/**', [...toBackends, 'text', 'objects'], aboveBackends),
  mayImport('engine/**', [...toEngine, 'kube'], [...aboveBackends, onlyTheCache]),
  mayImport(
    'engine/{loop,store,tenancy,relations}/**',
    [...toEngine, 'kube'],
    [...aboveBackends, onlyTheCache, anyKind],
  ),
  mayImport('offline/**', toOffline, aboveBackends),
  mayImport('offline/{*.ts,apply/**,rehearsal/**}', toOffline, [...aboveBackends, anyKind]),
  mayImport('migration/**', [...toOffline, 'objects', 'migration'], aboveBackends),
  mayImport('tiers/**', [...toOffline, 'objects', 'tiers'], aboveBackends),
  mayImport('audit/**', [...toOffline, 'audit'], aboveBackends),
  mayImport('audit/checks/**', [...toEngine, 'audit'], aboveBackends),
  mayImport('handover/**', [...toOffline, 'handover'], aboveBackends),
  mayImport('worker/**', [...toEngine, 'kube', 'worker'], [...aboveBackends, anyKind]),
  mayImport('worker/usage/**', [...toEngine, 'kube', 'audit', 'worker'], aboveBackends),
  mayImport('worker/driver/**', [...toEngine, 'kube', 'functions', 'worker'], [...aboveBackends, anyKind]),
  mayImport('sts/**', [...toBackends, 'kube', 'sts'], aboveBackends),
  mayImport('cli/**', source, aboveBackends),
);
