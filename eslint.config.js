import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const foundation = ['schemas', 'failures', 'concurrency', 's3-documents'];
const source = [...foundation, 'functions', 'backends', 'engine', 'worker', 'sts', 'cli'];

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
const noAdminApi = barring('^\\.\\./admin-api/', 'This knows nothing of the MinIO-style admin API.');
const anyServer = barring(
  'backends/(garage|minio|rustfs|plain-s3|admin-api|s3)/',
  'Use what backends/backend.ts declares.',
);
const anyKind = barring(
  'kinds/[^/]+/|schemas/(items/)?(bucket|tier|user|policy|group|access-key)\\.ts',
  'Generic code names no kind: use its descriptor or reconciler.',
);
const noKubernetes = barring('^@kubernetes/', 'Only the worker talks to Kubernetes.');
const belowEngine = [...foundation, 'backends'];
const belowWorker = [...belowEngine, 'engine'];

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
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      'max-lines': ['error', 300],
    },
  },
  mayImport('schemas/**', ['schemas']),
  mayImport('functions/**', ['schemas', 'functions']),
  mayImport('functions/compose/**', ['schemas', 'functions'], [noInputOutput, anyKind]),
  mayImport('concurrency/**', ['concurrency']),
  mayImport('failures/**', ['schemas', 'failures']),
  mayImport('s3-documents/**', ['schemas', 'failures', 's3-documents']),
  mayImport('backends/**', belowEngine, [noServer]),
  mayImport('backends/{http,s3,garage,plain-s3}/**', belowEngine, [noServer, noAdminApi]),
  mayImport('engine/**', belowWorker, [anyServer, noKubernetes]),
  mayImport('engine/*.ts', belowWorker, [anyServer, noKubernetes, anyKind]),
  mayImport('engine/rehearsal/**', belowWorker, [anyServer, noKubernetes, anyKind]),
  mayImport('worker/**', [...belowWorker, 'worker'], [anyServer, anyKind]),
  mayImport('worker/usage/**', [...belowWorker, 'worker'], [anyServer]),
  mayImport('worker/driver/**', [...belowWorker, 'worker', 'functions'], [anyServer, anyKind]),
  mayImport('sts/**', [...belowEngine, 'worker', 'sts'], [anyServer]),
  mayImport('cli/**', [...belowWorker, 'functions', 'cli'], [anyServer, noKubernetes]),
  mayImport('cli/offline/**', [...belowWorker, 'functions', 'cli'], [anyServer, noKubernetes, anyKind]),
  mayImport('cli/commands/{worker,sts,status,usage}.ts', source, [anyServer]),
  mayImport('cli/{cluster,handover}/**', source, [anyServer]),
);
