# From the repository's root: docker build -f deploy/Dockerfile -t tenantry:0.3.0 .
# The bundle has no native code, so one build serves every architecture. Only the builder's gets saved bytecode.
FROM --platform=$BUILDPLATFORM docker.io/library/node:22-slim AS tools
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts

FROM tools AS build
COPY tsconfig.json ./
COPY scripts scripts
COPY schemas schemas
COPY failures failures
COPY concurrency concurrency
COPY s3-documents s3-documents
COPY text text
COPY functions functions
COPY backends backends
COPY kube kube
COPY access access
COPY engine engine
COPY offline offline
COPY objects objects
COPY migration migration
COPY tiers tiers
COPY audit audit
COPY handover handover
COPY worker worker
COPY sts sts
COPY cli cli
RUN npm run build

FROM docker.io/library/node:22-slim
WORKDIR /app
# A checkout's files may be readable only by their owner.
COPY --chmod=644 package.json LICENSE ./
COPY --from=build /app/dist dist
# A number, so that runAsNonRoot can check it. Nothing is written, so any other id works too.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
# Crossplane starts a function's image without arguments.
CMD ["function"]
