//! Passes an input to ffmpeg so that nothing else can be opened.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::FfmpegCommand;
use crate::MediaError;

/// The demuxers that can contain audio and read only their own input. ffmpeg detects a format by
/// its contents, so without this list a playlist (`hls`, `dash`, `concat`, `imf`, `sdp`) with any
/// extension would make it open other files or URLs.
const ALLOWED_DEMUXERS: &str = "3dostr,4xm,aa,aac,aax,ac3,ac4,ace,acm,act,adp,ads,adx,aea,afc,aiff,\
    aix,alaw,alp,amr,amrnb,amrwb,apac,apc,ape,apm,aptx,aptx_hd,argo_asf,argo_cvg,asf,ast,au,avi,\
    avr,bfstm,bink,binka,bit,boa,bonk,brstm,caf,codec2,daud,dcstr,derf,dfpwm,dhav,dsf,dss,dts,\
    dtshd,dv,ea,ea_cdata,eac3,epaf,flac,flv,fsb,fwse,g722,g723_1,g726,g726le,g728,g729,genh,gsm,\
    gxf,hca,hcom,iamf,iff,ifv,ilbc,ircam,iss,ivr,kux,kvag,laf,lc3,live_flv,loas,lxf,matroska,mca,\
    mlp,mmf,mov,mp3,mpc,mpc8,mpeg,mpegts,msf,mtaf,mtv,mulaw,musx,mv,mxf,nistsphere,nsp,nsv,nut,\
    nuv,ogg,oma,osq,pp_bnk,pva,pvf,qcp,qoa,rka,rm,rsd,rso,s337m,sbc,sds,sdx,shn,sln,smjpeg,smk,\
    sol,sox,spdif,svag,swf,tak,truehd,tta,ty,vag,vividas,vivo,voc,vpk,vqf,w64,wady,wav,wavarc,\
    wsaud,wsd,wtv,wv,wve,xa,xmv,xvag,xwma";

/// A seekable input.
#[derive(Clone)]
pub(crate) struct FfmpegInput {
    /// The name for messages.
    pub name: String,
    pub file: Arc<File>,
    /// An absolute path, if the file has one. Formats without a header are detected by extension.
    pub path: Option<PathBuf>,
}

impl FfmpegInput {
    /// Adds `-i` and its restrictions.
    pub fn add_to(&self, command: &mut FfmpegCommand) -> Result<(), MediaError> {
        let mut url = OsString::new();
        if let Some(path) = &self.path {
            url.push("file:");
            url.push(path);
        } else {
            url.push(
                command
                    .inherit_file(&self.file)
                    .map_err(MediaError::wrap_read(&self.name))?,
            );
        }
        add_restricted_input(command, "file", url);
        Ok(())
    }
}

/// Adds the child's standard input as an input.
pub(super) fn add_stdin_input(command: &mut FfmpegCommand) {
    add_restricted_input(command, "pipe", "pipe:0".into());
}

fn add_restricted_input(command: &mut FfmpegCommand, protocol: &str, url: OsString) {
    command.add_option("-protocol_whitelist", protocol);
    command.add_option("-format_whitelist", ALLOWED_DEMUXERS);
    command.add_arguments(["-i".into(), url]);
}
