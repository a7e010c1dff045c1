-- Makes every job of a Slurm cluster wait for Berth. Put it beside slurm.conf, and set JobSubmitPlugins=lua there.

-- Besides root, the ids of the users who may change jobs. Add Berth's if it runs as SlurmUser.
local trusted = {[0] = true}

function slurm_job_submit(job, partitions, uid)
    job.priority = 0
    -- A job that its owner or a failed node requeues would not be held.
    job.requeue = 0
    return slurm.SUCCESS
end

-- The hold counts as the owner's, who could otherwise release the job, or enlarge it after Berth has charged it.
function slurm_job_modify(request, job, partitions, uid)
    if trusted[uid] then
        return slurm.SUCCESS
    end
    slurm.log_user("Berth releases this job. To change it, cancel it and submit it again.")
    return slurm.ESLURM_ACCESS_DENIED
end
