import { defineConfig } from 'vitest/config';

const shared = {
  // Node runs the sources as it does for users, and one worker serves many files.
  experimental: { viteModuleRunner: false },
  isolate: false,
  testTimeout: 90_000,
  hookTimeout: 90_000,
  expect: { poll: { timeout: 60_000, interval: 10 } },
};

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: {
          ...shared,
          name: 'hub',
          include: ['{agent,cmd,hub,servers,test}/**/*.test.ts'],
          exclude: ['test/{services,runtimes,chaos}/**'],
        },
      },
      {
        test: {
          ...shared,
          name: 'services',
          include: ['test/services/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 900_000,
        },
      },
      {
        test: {
          ...shared,
          name: 'runtimes',
          include: ['test/runtimes/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 1_800_000,
        },
      },
      { test: { ...shared, name: 'chaos', include: ['test/chaos/**/*.test.ts'], testTimeout: 3 * 3_600_000 } },
    ],
  },
});
