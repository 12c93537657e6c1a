-- Lets a receiver get several deliveries in one request.

-- quiet_seconds, max_wait_seconds and max_events, or NULL.
ALTER TABLE postern.receivers ADD batch jsonb;

-- The deliveries of one request, oldest first. A row never changes, and is pruned after its last member.
CREATE TABLE postern.batches (
    site_id      bigint NOT NULL,
    id           uuid NOT NULL,
    delivery_ids uuid[] NOT NULL,
    PRIMARY KEY (site_id, id)
);

-- In the queue, the batch that a delivery was last claimed in. Elsewhere, the batch that the row's attempt sent.
ALTER TABLE postern.queue ADD batch_id uuid;
ALTER TABLE postern.finished_deliveries ADD batch_id uuid;
ALTER TABLE postern.delivery_attempts ADD batch_id uuid;

-- The receiver's newest batch, until a claim finds that none of its members is pending.
ALTER TABLE postern.receiver_throttles ADD open_batch_id uuid;
