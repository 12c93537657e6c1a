-- is_batch_due reports whether lock_batch has work for a receiver whose first delivery is claimable: a request,
-- or an open batch to close.
CREATE OR REPLACE FUNCTION postern.is_batch_due(receiver uuid, settings jsonb, first_due_at timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT open_batch_id IS NOT NULL FROM postern.receiver_throttles WHERE receiver_id = receiver), false)
        OR (postern.collect_batch(receiver, (SELECT url_id FROM postern.receivers WHERE id = receiver), settings, first_due_at)).delivery_ids <> '{}';
END $$;
