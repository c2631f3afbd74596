-- 1 once a job has found that it needs the LLM. It then runs in a lane of its own, where it delays no other work.
ALTER TABLE jobs ADD COLUMN needs_llm BIGINT NOT NULL DEFAULT 0;
